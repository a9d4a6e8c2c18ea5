#include <algorithm>

#include "neuron/kernel/kernel.hpp"
#include "properties/loops/generate.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// The items of each loop's body, and last those of the kernel's. kNone stands for a statement.
std::vector<std::vector<Id>> bodies_of(const LoopKernel& kernel) {
  std::vector<std::vector<Id>> bodies(kernel.loops.size() + 1);
  const auto body = [&](Id loop) -> std::vector<Id>& {
    return loop == kNone ? bodies.back() : bodies[loop];
  };
  walk(kernel, {[&](Id loop) { body(kernel.loops[loop].parent).push_back(loop); },
                [&](Id statement) { body(kernel.statements[statement].loop).push_back(kNone); },
                [](Id /*loop*/) {}});
  return bodies;
}

using Candidates = std::array<std::vector<Transform>, kTransformNames.size()>;

void offer(Candidates& candidates, Transform transform) {
  candidates.at(static_cast<size_t>(transform.kind)).push_back(std::move(transform));
}

void offer_for_loops(Choices& choices, const LoopKernel& kernel, Candidates& candidates) {
  using enum TransformKind;
  const std::vector<std::vector<Id>> bodies = bodies_of(kernel);
  for (Id id = 0; id < std::ssize(kernel.loops); ++id) {
    const auto& [name, kind, extent, parent, source] = kernel.loops[id];
    if (parent != kNone) offer(candidates, {interchange, kernel.loops[parent].name, name});
    const std::vector<Id>& siblings = parent == kNone ? bodies.back() : bodies[parent];
    if (const auto next = std::ranges::find(siblings, id) + 1;
        next != siblings.end() && *next != kNone)
      offer(candidates, {fuse, name, kernel.loops[*next].name});
    if (extent < 2) continue;
    offer(candidates, {split, name, "", choices.between(2, std::min<int64_t>(extent, 4))});
    offer(candidates, {unroll, name, "", choices.between(2, 3)});
    if (promises_independence(kind) || choices.percent(40)) {
      offer(candidates, {reverse, name});
      offer(candidates, {permute, name, "", choices.between(0, 99)});
    }
    if (const int64_t items = std::ssize(bodies[id]); items > 1)
      offer(candidates, {pipeline, name, "", choices.between(1, 3), choices.between(1, items - 1)});
  }
}

void offer_for_buffers(Choices& choices, const LoopKernel& kernel, Candidates& candidates) {
  using enum TransformKind;
  const std::vector<std::optional<Id>> tightest = tightest_scopes(kernel);
  for (size_t id = 0; id < kernel.buffers.size(); ++id) {
    const Buffer& buffer = kernel.buffers[id];
    if (buffer.is_argument()) continue;
    if (tightest[id].value_or(buffer.scope) != buffer.scope) offer(candidates, {sink, buffer.name});
    if (buffer.scope == kNone) continue;
    offer(candidates, {hoist, buffer.name});
    offer(candidates, {multi_buffer, buffer.name, "", choices.one_of<int64_t>({1, 1, 3, 4})});
  }
}

/// A loop splits only once, and its two halves can then be reordered.
void note_split(const std::string& name, Candidates& candidates) {
  using enum TransformKind;
  std::erase_if(candidates.at(static_cast<size_t>(split)),
                [&](const Transform& it) { return it.target == name; });
  offer(candidates, {interchange, name, name + "_inner"});
  offer(candidates, {reverse, name + "_inner"});
}

}  // namespace

std::vector<Transform> draw_transforms(Choices& choices, const LoopKernel& kernel) {
  using enum TransformKind;
  if (kernel.has_addresses()) return {};
  Candidates candidates;
  offer_for_loops(choices, kernel, candidates);
  offer_for_buffers(choices, kernel, candidates);
  const auto wanted = choices.one_of<size_t>({0, 1, 1, 2, 2, 2, 3, 3, 4, 6});
  std::vector<Transform> transforms;
  for (int tries = 0; tries < 12 && transforms.size() < wanted; ++tries) {
    const auto kind = choices.one_of({split, unroll, interchange, interchange, fuse, fuse, reverse,
                                      permute, pipeline, pipeline, multi_buffer, hoist, sink});
    const std::vector<Transform>& offers = candidates.at(static_cast<size_t>(kind));
    if (offers.empty()) continue;
    transforms.push_back(choices.pick(offers));
    if (kind == split) note_split(transforms.back().target, candidates);
  }
  return transforms;
}

}  // namespace tilecheck
