// Inputs are cases that only allocate and free. Their numbers are set with no regard for the rules,
// so this reaches the validator, and sizes far beyond those that can be run.

#include "fuzz/harness.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"
#include "ref/ops/reference.hpp"
#include "tensix/tensor/tensor_spec.hpp"

using namespace tilecheck;

namespace {

/// The reference lays pages down one at a time.
constexpr int64_t kMostPages = 1 << 14;

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Choices choices(seed);
  const Case start = tensors_of(fuzz::case_in(data, size).value_or(Case{}));
  // Its text is wanted even if the case is invalid.
  return fuzz::put_case(Case(mutate_specs(choices, start), Plan{}), data, room, false);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::optional<Case> given = fuzz::case_in(data, size);
  if (!given || given->world() != WorldKind::ops || given->is_empty()) return -1;
  const Case test_case = tensors_of(*given);
  const Plan& plan = test_case.plan();
  if (check_usage(test_case)) return -1;
  if (is_fuzzable(test_case)) {
    fuzz::run_case(test_case);
    return 0;
  }
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorSizes sizes = TensorSpec(tensor.type, plan.chip).sizes();
    invariant(sizes.num_device_pages > kMostPages || sizes == ref::sizes_of(tensor.type, plan.chip),
              "a large tensor's sizes match the reference");
  }
  return 0;
}
