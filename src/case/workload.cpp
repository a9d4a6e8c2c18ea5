#include <algorithm>

#include "case/limits.hpp"
#include "case/rules.hpp"
#include "case/validate.hpp"

namespace tilecheck {
namespace {

int64_t stored_elements(const TensorType& type) {
  const Size2 size = type.memory.sharded() ? type.memory.shard_shape : shardable_size(type);
  return size.height * size.width * element_count(type.memory.shard_batch) *
         shards_on_a_core(type) * std::max<int64_t>(type.memory.core_count(), 1);
}

}  // namespace

Workload workload_of(const OpCase& test_case, const Plan& plan) {
  Workload work;
  for_each_execution(plan, [&](size_t /*at*/, size_t index) {
    if (++work.steps > limits::kStepsPerRun) return;
    const Step& step = test_case.steps[index];
    for (const TensorId id : plan.steps[index].results) {
      const TensorType& type = plan.type(id);
      const int64_t count = element_count(type.shape);
      // Walking an empty tensor's other axes takes time too.
      work.elements =
          saturating_add(work.elements, count > 0 ? count : std::ranges::max(type.shape));
      work.stored_elements = saturating_add(work.stored_elements, stored_elements(type));
      if (step.op != Op::matmul) continue;
      const int64_t depth = inner_extent(step, plan.type(plan.steps[index].inputs[0]).shape);
      work.products = saturating_add(work.products, saturating_multiply(count, depth));
    }
  });
  return work;
}

}  // namespace tilecheck
