#include "core/random.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

template <class... Parts>
uint64_t mixed(Parts... parts) {
  uint64_t hash = 0;
  ((hash = random_word(hash, static_cast<uint64_t>(parts))), ...);
  return hash;
}

uint64_t placement_of(const TensorType& type) {
  return mixed(type.layout, type.memory.buffer_type, type.memory.memory_layout);
}

/// The largest power of two up to 64 that divides the page. That decides each alignment's
/// remainder.
int64_t page_alignment(const TensorReport& tensor) {
  const std::optional<Allocation>& allocation = tensor.allocation;
  return allocation ? std::countr_zero(static_cast<uint64_t>(allocation->sizes.page_bytes) | 64)
                    : 0;
}

}  // namespace

std::vector<uint64_t> features_of(const Case& test_case, const Verdict& verdict) {
  const Plan& plan = test_case.plan();
  std::vector<uint64_t> features;
  for (size_t index = 0; index < verdict.steps.size(); ++index) {
    const PlannedStep& planned = plan.steps[index];
    const std::optional<Counters>& counters = verdict.steps[index].counters;
    if (planned.results.empty() || !counters) continue;
    const TensorId first_id = planned.inputs.empty() ? planned.results[0] : planned.inputs[0];
    const TensorType& first = plan.type(first_id);
    const uint64_t path =
        mixed(stable_hash(family_of(test_case.ops().steps[index].op)), counters->programs);
    features.push_back(mixed(path, placement_of(first), page_alignment(verdict.tensors[first_id]),
                             counters->cache_hits > 0));
    features.push_back(
        mixed(path, placement_of(first), placement_of(plan.type(planned.results[0]))));
    features.push_back(mixed(path, first.dtype, first.shape.size()));
  }
  return features;
}

}  // namespace tilecheck
