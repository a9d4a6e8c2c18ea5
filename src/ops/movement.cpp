// The ops that only pick and rearrange elements. Each is a view of its input.

#include "case/op_rules.hpp"
#include "ops/block_program.hpp"
#include "ops/lane_math.hpp"
#include "ops/ops.hpp"

namespace tilecheck::ops {
namespace {

void swap_axes(const OpCall& call, size_t first, size_t second) {
  launch_movement(call, [&] {
    View view = plain_view(0, call.input_shape());
    std::swap(view.axes[first], view.axes[second]);
    return view;
  });
}

}  // namespace

void relayout(const OpCall& call) {
  launch_movement(call, [&] { return plain_view(0, call.output_shape()); });
}

void permute(const OpCall& call) {
  launch_movement(call, [&] {
    const View source = plain_view(0, call.input_shape());
    View view = source;
    for (size_t axis = 0; axis < call.step.dims.size(); ++axis) {
      view.axes[axis] = source.axes[axis_of(call.step.dims[axis], call.input_shape())];
    }
    return view;
  });
}

void transpose(const OpCall& call) {
  swap_axes(call, axis_of(call.step.dim0, call.input_shape()),
            axis_of(call.step.dim1, call.input_shape()));
}

void convert_to_hwc(const OpCall& call) { swap_axes(call, 2, 3); }

void slice(const OpCall& call) {
  launch_movement(call, [&] {
    View view = plain_view(0, call.input_shape());
    for (size_t i = 0; i < call.step.begins.size(); ++i) {
      Axis& axis = view.axes[i];
      view.offset += slice_bound(call.step.begins[i], axis.extent) * axis.stride;
      axis.extent = call.output_shape()[i];
      if (!call.step.step.empty() && axis.extent > 1) axis.stride *= call.step.step[i];
    }
    return view;
  });
}

void pad(const OpCall& call) {
  launch_blocks(call, "pad", {scalar_lane(call.step.value, call.input_dtype())}, [&] {
    View view = plain_view(0, call.input_shape());
    for (size_t axis = 0; axis < call.step.padding.size(); ++axis) {
      view.axes[axis].embed(call.step.padding[axis].before, call.output_shape()[axis]);
    }
    return BlockProgram{.operands = {{.views = {view}, .filled = true}}};
  });
}

void repeat(const OpCall& call) {
  launch_movement(call, [&] {
    Shape shape = call.input_shape();
    shape.insert(shape.begin(), call.output_shape().size() - shape.size(), 1);
    View view = plain_view(0, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (call.step.repeat_counts[axis] == 1) continue;
      view.axes[axis].period = shape[axis];
      view.axes[axis].extent = call.output_shape()[axis];
    }
    return view;
  });
}

}  // namespace tilecheck::ops
