#include "properties/oracles/features.hpp"

#include "core/random.hpp"

namespace tilecheck {
namespace {

template <class... Parts>
uint64_t hash_of(Parts... parts) {
  uint64_t hash = 0;
  ((hash = random_word(hash, static_cast<uint64_t>(parts))), ...);
  return hash;
}

uint64_t placement_of(const TensorType& type) {
  return hash_of(type.layout, type.memory.buffer_type, type.memory.memory_layout);
}

/// The largest power of two up to 64 that divides the page. That decides each alignment's
/// remainder.
int64_t page_alignment(const PlannedTensor& tensor, const Verdict& verdict) {
  const std::optional<Allocation>& allocation = verdict.steps[tensor.origin].allocation;
  return allocation ? std::countr_zero(static_cast<uint64_t>(allocation->sizes.page_bytes) | 64)
                    : 0;
}

}  // namespace

std::vector<uint64_t> features_of(const Case& test_case, const Plan& plan, const Verdict& verdict) {
  std::vector<uint64_t> features;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlannedStep& planned = plan.steps[index];
    const std::optional<Counters>& counters = verdict.steps[index].counters;
    if (!planned.result || !counters) continue;
    const PlannedTensor& result = plan.tensors[*planned.result];
    const PlannedTensor& first = planned.inputs.empty() ? result : plan.tensors[planned.inputs[0]];
    const uint64_t path = hash_of(family_of(test_case.steps[index].op), counters->programs);
    features.push_back(hash_of(path, placement_of(first.type), page_alignment(first, verdict),
                               counters->cache_hits > 0));
    features.push_back(hash_of(path, placement_of(first.type), placement_of(result.type)));
    features.push_back(hash_of(path, first.type.dtype, first.type.shape.size()));
  }
  return features;
}

}  // namespace tilecheck
