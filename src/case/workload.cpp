#include "case/workload.hpp"

#include <algorithm>

#include "case/limits.hpp"
#include "case/type_rules.hpp"

namespace tilecheck {
namespace {

int64_t stored_elements(const TensorType& type) {
  const Size2 size = type.memory.sharded() ? type.memory.shard_shape : shardable_size(type);
  return size.height * size.width * std::max<int64_t>(type.memory.core_count(), 1);
}

}  // namespace

Workload workload_of(const Case& test_case, const Plan& plan) {
  Workload work;
  for_each_execution(plan, [&](size_t /*at*/, size_t index) {
    const PlannedStep& step = plan.steps[index];
    if (++work.steps > limits::kStepsPerRun || !step.result) return;
    const TensorType& type = plan.type(*step.result);
    const int64_t count = element_count(type.shape);
    // Walking an empty tensor's other axes takes time too.
    work.elements = saturating_add(work.elements, count > 0 ? count : std::ranges::max(type.shape));
    work.stored_elements = saturating_add(work.stored_elements, stored_elements(type));
    if (test_case.steps[index].op != Op::matmul) return;
    const int64_t depth = plan.type(step.inputs[0]).shape.back();
    work.products = saturating_add(work.products, saturating_multiply(count, depth));
  });
  return work;
}

}  // namespace tilecheck
