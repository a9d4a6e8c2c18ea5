#include "ops/accumulate.hpp"
#include "ops/ops.hpp"
#include "ops/wrong_paths.hpp"

namespace tilecheck::ops {
namespace {

void accumulate_integers(Op op, DType dtype, const Stretch& stretch) {
  // Flipping the sign bit makes signed order unsigned.
  const uint32_t bias = dtype == DType::int32 && op == Op::max ? 0x80000000 : 0;
  uint32_t result = stretch.first ? 0 : stretch.state[0] ^ bias;
  for (const uint32_t value : stretch.values)
    result = op == Op::max ? std::max(result, value ^ bias) : result + value;
  stretch.state[0] = result ^ bias;
}

void reduce(const OpCall& call) {
  launch_blocks(call, name_of(call.step.op), {}, [&] {
    const size_t axis = axis_of(call.step.dim, call.input_shape());
    const int64_t length = call.input_shape().empty() ? 1 : call.input_shape()[axis];
    return sweep_along(call, {.axis = axis,
                              .accumulate = [op = call.step.op, dtype = call.input_dtype(),
                                             length](const Stretch& stretch) {
                                if (!is_float(dtype))
                                  return accumulate_integers(op, dtype, stretch);
                                if (op == Op::max) return keep_largest(stretch, stretch.state[0]);
                                keep_mean(stretch, stretch.state[0], op == Op::mean ? length : 1);
                              }});
  });
}

}  // namespace

void reduction(const OpCall& call) {
  const bool along_rows =
      axis_of(call.step.dim, call.input_shape()) + 1 == call.input_shape().size();
  if (call.step.op == Op::sum && along_rows && call.has(Fault::sum_includes_padding))
    return reduce(with_padded_width(call));
  reduce(call);
}

}  // namespace tilecheck::ops
