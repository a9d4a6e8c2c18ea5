#include "device/outcome.hpp"
#include "ops/block_program.hpp"
#include "ops/lane_math.hpp"
#include "ops/ops.hpp"
#include "ops/wrong_paths.hpp"

namespace tilecheck::ops {
namespace {

View interleaved_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  Axis& axis = view.axes[axis_of(call.step.dim, call.input_shape())];
  axis.extent *= call.step.repeats;
  axis.repeat = call.step.repeats;
  return view;
}

HostTensor interleave_on_host(const OpCall& call, size_t axis, const HostTensor& source) {
  HostTensor result{call.output_shape(), source.dtype, {}};
  const int64_t inner = element_count(std::span(source.shape).subspan(axis + 1));
  for (auto slice = source.words.begin(); slice != source.words.end(); slice += inner) {
    for (int64_t copy = 0; copy < call.step.repeats; ++copy)
      result.words.insert(result.words.end(), slice, slice + inner);
  }
  return result;
}

}  // namespace

void repeat_interleave(const OpCall& call) {
  const size_t axis = axis_of(call.step.dim, call.input_shape());
  if (call.has(Fault::repeat_interleave_on_host) && axis + 2 >= call.input_shape().size()) {
    return fall_back_to_host(
        call, [&](const HostTensor& source) { return interleave_on_host(call, axis, source); });
  }
  if (call.has(Fault::repeat_interleave_needs_rank_2) && call.input_shape().size() < 2)
    throw DeviceRefusal{"dim -2 is out of range"};
  const auto describe = [&] { return interleaved_view(call); };
  if (call.has(Fault::repeat_interleave_via_bfloat16))
    return move_through(DType::bfloat16, call, describe);
  launch_movement(call, describe);
}

void repeat_interleave_multiply(const OpCall& call) {
  launch_blocks(call, "repeat_interleave_multiply", {}, [&] {
    const size_t back = call.input_shape().size() - axis_of(call.step.dim, call.input_shape());
    View factor = plain_view(1, call.input_shape(1));
    if (back <= call.input_shape(1).size() &&
        extent_from_end(call.input_shape(1), back) == call.step.repeats) {
      Axis& tiled = factor.axes[factor.axes.size() - back];
      tiled.period = call.step.repeats;
      tiled.extent = extent_from_end(call.output_shape(), back);
    }
    return BlockProgram{.operands = {{{broadcast_to(interleaved_view(call), call.output_shape())}},
                                     {{broadcast_to(factor, call.output_shape())}}},
                        .compute = [dtype = call.input_dtype()](const Pass& pass) {
                          return apply_binary(Op::multiply, dtype, pass.in[0], pass.in[1],
                                              pass.out);
                        }};
  });
}

}  // namespace tilecheck::ops
