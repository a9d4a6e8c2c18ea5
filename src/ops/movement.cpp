// The ops that only pick and rearrange elements. Each is a view of its input.

#include "case/op_rules.hpp"
#include "ops/block_program.hpp"
#include "ops/lane_math.hpp"
#include "ops/ops.hpp"
#include "ops/wrong_paths.hpp"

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
  const TensorSpec& output = *call.output->spec;
  if (call.step.op == Op::to_layout && output.sizes().page_bytes % 4 != 0 &&
      call.has(Fault::untilize_odd_row_on_host)) {
    return fall_back_to_host(call, [](HostTensor values) { return values; });
  }
  launch_movement(call, [&] { return plain_view(0, call.output_shape()); });
}

void permute(const OpCall& call) {
  const auto describe = [&] {
    const View source = plain_view(0, call.input_shape());
    View view = source;
    for (size_t axis = 0; axis < call.step.dims.size(); ++axis) {
      view.axes[axis] = source.axes[axis_of(call.step.dims[axis], call.input_shape())];
    }
    return view;
  };
  if (call.has(Fault::transpose_int32_as_float) && call.input_dtype() == DType::int32 &&
      describe().axes.back().stride > 1) {
    return move_through(DType::float32, call, describe);
  }
  launch_movement(call, describe);
}

void transpose(const OpCall& call) {
  swap_axes(call, axis_of(call.step.dim0, call.input_shape()),
            axis_of(call.step.dim1, call.input_shape()));
}

void convert_to_hwc(const OpCall& call) { swap_axes(call, 2, 3); }

void slice(const OpCall& call) {
  launch_movement(call, [&] {
    View view = plain_view(0, call.input_shape());
    const size_t rank = call.step.begins.size();
    const bool sharded_rows = call.input_spec().is(Layout::row_major, MemoryLayout::height_sharded);
    if (sharded_rows && rank > 1 && call.has(Fault::slice_row_stride))
      view.axes[rank - 2].stride = call.output_shape().back();
    for (size_t i = 0; i < rank; ++i) {
      Axis& axis = view.axes[i];
      if (!(sharded_rows && i + 1 == rank && call.has(Fault::slice_ignores_width_start)))
        view.offset += slice_bound(call.step.begins[i], axis.extent) * axis.stride;
      axis.extent = call.output_shape()[i];
      if (!call.step.step.empty() && axis.extent > 1) axis.stride *= call.step.step[i];
    }
    return view;
  });
}

void pad(const OpCall& call) {
  uint32_t fill = scalar_lane(call.step.value, call.input_dtype());
  if (call.input_dtype() == DType::float32 && call.has(Fault::pad_fill_packed_bfloat16))
    fill = (fill >> 16) * 0x10001;
  launch_blocks(call, "pad", {fill}, [&] {
    View view = plain_view(0, call.input_shape());
    for (size_t axis = 0; axis < call.step.padding.size(); ++axis) {
      const bool confused = axis == 3 &&
                            call.input_spec().is(Layout::row_major, MemoryLayout::height_sharded) &&
                            call.has(Fault::pad_front_from_wrong_dim);
      view.axes[axis].embed(call.step.padding[confused ? 1 : axis].before,
                            call.output_shape()[axis]);
    }
    return BlockProgram{.operands = {{.views = {view}, .filled = true}}};
  });
}

void repeat(const OpCall& call) {
  const RuntimeArgs per_copy(
      call.has(Fault::repeat_args_per_copy) ? 4 * element_count(call.step.repeat_counts) : 0);
  launch_blocks(call, "repeat", per_copy, [&] {
    Shape shape = call.input_shape();
    shape.insert(shape.begin(), call.output_shape().size() - shape.size(), 1);
    View view = plain_view(0, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (call.step.repeat_counts[axis] == 1) continue;
      const bool padded = axis + 1 == shape.size() && call.input_spec().type().tiled() &&
                          call.has(Fault::repeat_padded_width);
      view.axes[axis].period = padded ? call.input_spec().sizes().padded_shape.back() : shape[axis];
      view.axes[axis].extent = call.output_shape()[axis];
    }
    return BlockProgram{.operands = {{{view}}}};
  });
}

}  // namespace tilecheck::ops
