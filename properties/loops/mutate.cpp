#include <algorithm>

#include "properties/loops/generate.hpp"
#include "properties/loops/oracles.hpp"
#include "ref/loops/points.hpp"

namespace tilecheck {
namespace {

using namespace loops;

constexpr int kTries = 16;

template <class Item>
Item& any_of(Choices& choices, std::vector<Item>& items) {
  return items[choices.between(0, std::ssize(items) - 1)];
}

void nudge_index(Choices& choices, const LoopKernel& kernel, Statement& statement) {
  std::vector<Index*> indices;
  indices.reserve(statement.mask.size());
  for (Index& condition : statement.mask) indices.push_back(&condition);
  for_each_access(statement, [&](Access& access) {
    for (Index& index : access.indices) indices.push_back(&index);
  });
  Index step = Index::of(1);
  if (statement.loop != kNone && choices.percent(50))
    step = Index::loop(choices.pick(kernel.nest_of(statement.loop)));
  Index& index = *choices.pick(indices);
  index = index + choices.one_of({-1, 1}) * step;
}

void change_nest(Choices& choices, LoopKernel& kernel) {
  const int64_t at = choices.between(0, std::ssize(kernel.statements) - 1);
  Statement& statement = kernel.statements[at];
  Id& scope = kernel.buffers[statement.dst.buffer].scope;
  switch (choices.between(0, 7)) {
    case 0: return extend_kernel(choices, {.max_steps = 1}, kernel);
    case 1: return nudge_index(choices, kernel, statement);
    case 2: statement.dst.buffer = any_of(choices, kernel.statements).dst.buffer; break;
    case 3: scope = scope == kNone ? statement.loop : kernel.loops[scope].parent; break;
    case 4: kernel.statements.insert(kernel.statements.begin() + at, Statement(statement)); break;
    case 5:
      if (at > 0 && kernel.statements[at - 1].loop == statement.loop)
        std::swap(statement, kernel.statements[at - 1]);
      break;
    case 6:
      if (statement.loop != kNone) kernel.loops[statement.loop].extent += choices.one_of({-1, 1});
      break;
    default:
      if (const std::vector<KernelEdit> edits = simplifying_edits(kernel); !edits.empty())
        choices.pick(edits)(kernel);
  }
}

std::optional<LoopKernel> neighbour(Choices& choices, LoopKernel kernel) {
  // Tiles that were placed for the old nest could overlap in the new one.
  for (Buffer& buffer : kernel.buffers) buffer.address.reset();
  const bool changes_nest = choices.percent(60);
  if (changes_nest) change_nest(choices, kernel);
  if (!is_valid(kernel) || !is_fuzzable(kernel)) return std::nullopt;
  tidy(kernel);
  if (!changes_nest || choices.percent(30)) {
    const std::vector<Transform> more = draw_transforms(choices, kernel);
    kernel.transforms.resize(
        choices.between(0, std::min<int64_t>(std::ssize(kernel.transforms), 4)));
    kernel.transforms.insert(kernel.transforms.end(), more.begin(), more.end());
  }
  if (!is_valid(kernel)) return std::nullopt;
  try {
    draw_loop_kinds(choices, kernel);
  } catch (const ref::OutOfBounds&) {
    return std::nullopt;
  }
  return kernel;
}

}  // namespace

bool is_fuzzable(const LoopKernel& kernel) {
  const KernelWorkload work = workload_of(kernel);
  return work.is_plain && !kernel.statements.empty() && kernel.statements.size() <= 40 &&
         work.instances <= 600 && work.accessed_elements <= 1 << 15 &&
         work.declared_elements <= 1 << 15 && work.stored_elements <= 1 << 15 &&
         work.largest_operand <= 1 << 15;
}

Case mutate_kernel(Choices& choices, const Case& test_case) {
  const bool can_change =
      test_case.world() == WorldKind::loops && is_fuzzable(test_case.loops().kernel);
  for (int tries = 0; can_change && tries < kTries && !choices.percent(3); ++tries) {
    if (std::optional<LoopKernel> kernel = neighbour(choices, test_case.loops().kernel))
      return case_of(std::move(*kernel), choices.between(0, 999'999));
  }
  while (true) {
    Case fresh = generate_kernel(choices, {});
    if (is_fuzzable(fresh.loops().kernel)) return fresh;
  }
}

}  // namespace tilecheck
