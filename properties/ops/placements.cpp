#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

/// Two lists of rectangles may name the same cores.
std::set<std::pair<int64_t, int64_t>> cores_of(const MemoryConfig& memory) {
  std::set<std::pair<int64_t, int64_t>> cores;
  for (const CoreRange& range : memory.grid) {
    for (int64_t y = range.y0; y <= std::min(range.y1, limits::kGridSide); ++y) {
      for (int64_t x = range.x0; x <= std::min(range.x1, limits::kGridSide); ++x)
        cores.emplace(x, y);
    }
  }
  return cores;
}

/// The first thing that differs. An op that is not there to place data may cut its own shards.
const char* difference(const MemoryConfig& asked, const MemoryConfig& got, bool only_places) {
  if (asked.buffer_type != got.buffer_type) return "buffer_type";
  if (asked.sharded() != got.sharded()) return "memory_layout";
  if (!only_places || !asked.sharded()) return nullptr;
  if (asked.memory_layout != got.memory_layout) return "memory_layout";
  const bool alike = asked.shard_extents() == got.shard_extents() &&
                     asked.orientation == got.orientation && cores_of(asked) == cores_of(got);
  return alike ? nullptr : "shards";
}

}  // namespace

std::optional<Finding> check_placements(const Evidence& evidence) {
  for (TensorId id = 0; evidence.external && id < evidence.plan.tensors.size(); ++id) {
    const PlannedTensor& tensor = evidence.plan.tensors[id];
    const Step& step = evidence.test_case.steps[tensor.origin];
    const TensorReport& report = evidence.run.tensors[id];
    if (element_count(tensor.type.shape) == 0) continue;
    Finding finding{.kind = FindingKind::wrong_placement,
                    .op = evidence.op_at(tensor.origin),
                    .step = tensor.origin,
                    .buffer = tensor.name};
    if (step.layout && report.claimed_layout && *step.layout != *report.claimed_layout) {
      finding.detail = "layout";
      finding.message = fmt::format("{} has {} layout, but was asked for in {} layout", tensor.name,
                                    name_of(*report.claimed_layout), name_of(*step.layout));
      return finding;
    }
    if (!step.memory || !report.claimed_memory) continue;
    const bool only_places = step.op == Op::input || signature_of(step.op).only_places();
    if (const char* what = difference(*step.memory, *report.claimed_memory, only_places)) {
      finding.detail = what;
      finding.message = fmt::format("{} is in {}\nbut was asked for in {}", tensor.name,
                                    to_json(*report.claimed_memory), to_json(*step.memory));
      const std::vector<TensorId>& inputs = evidence.plan.steps[tensor.origin].inputs;
      if (std::ranges::any_of(inputs, [&](TensorId input) {
            return difference(evidence.plan.type(input).memory, *report.claimed_memory, false) ==
                   nullptr;
          }))
        finding.symptom = Symptom::input_memory;
      return finding;
    }
  }
  return std::nullopt;
}

}  // namespace tilecheck
