// How long a case takes on the simulator, with its reference. The figures are nanoseconds, fitted
// to the times of 12,000 generated calls. Two in three of those are within a factor of 1.7.

#include "case/op_table.hpp"
#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/draw_types.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

int64_t cost_of_tensor(const TensorType& type) {
  const Size2 stored = shardable_size(type);
  const int64_t row = type.memory.sharded() ? type.memory.shard_shape.width : stored.width;
  const Size2 page = type.tiled() ? type.tile : Size2{1, std::max<int64_t>(row, 1)};
  const int64_t elements = element_count(type.shape);
  const int64_t rows = elements / std::max<int64_t>(extent_from_end(type.shape, 1), 1);
  return 2400 + 2 * elements + stored.height * stored.width + 40 * type.memory.core_count() +
         (90 * stored.height / page.height + 60 * rows) * ceil_div(stored.width, page.width);
}

/// An op that is not listed only moves its elements.
int64_t cost_of_an_element(Op op) {
  static const OpTable<int64_t> costs({{{"topk", 270},
                                        {"softmax", 180},
                                        {"argmax", 145},
                                        {"cumsum", 120},
                                        {"gather", 85},
                                        {"group_norm", 75},
                                        {"layer_norm", 75},
                                        {"rms_norm", 60},
                                        {"unary", 45},
                                        {"binary", 30},
                                        {"matmul", 30},
                                        {"comparison", 25},
                                        {"reduction", 25},
                                        {"embedding", 20},
                                        {"upsample", 20},
                                        {"repeat_interleave_multiply", 20},
                                        {"where", 10}}});
  const int64_t* cost = costs.find(op);
  return cost != nullptr ? *cost : 3;
}

}  // namespace

int64_t cost_of_ops(const Case& test_case) {
  const Plan& plan = test_case.plan();
  int64_t cost = 4500;
  for (const PlannedTensor& tensor : plan.tensors) cost += cost_of_tensor(tensor.type);
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Op op = test_case.ops().steps[index].op;
    if (!is_device_op(op)) continue;
    const PlannedStep& step = plan.steps[index];
    cost += cost_of_an_element(op) * std::max(element_count(plan.type(step.inputs[0]).shape),
                                              element_count(plan.type(step.results[0]).shape));
  }
  return cost;
}

}  // namespace tilecheck
