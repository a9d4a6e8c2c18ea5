// The ops that only pick and rearrange elements. Each is a view of its input.

#include "case/rules.hpp"
#include "tensix/ops/lane_math.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck::ops {
namespace {

View with_axes_swapped(const OpCall& call, size_t first, size_t second) {
  View view = plain_view(0, call.input_shape());
  std::swap(view.axes[first], view.axes[second]);
  return view;
}

View transposed_view(const OpCall& call) {
  return with_axes_swapped(call, call.axis("dim0"), call.axis("dim1"));
}
View channels_last_view(const OpCall& call) { return with_axes_swapped(call, 2, 3); }

/// The piece that the call is for.
View split_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  Axis& along = view.axes[call.axis()];
  view.offset = static_cast<int64_t>(call.result) * call.step.integer("split_size") * along.stride;
  along.extent = call.output_shape()[call.axis()];
  return view;
}

/// It supplies nothing for the padding itself.
View padded_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  for (size_t i = 0; i < call.input_shape().size(); ++i)
    view.axes[i].embed(call.step.list("padding")[2 * i], call.output_shape()[i]);
  return view;
}

void pad(const OpCall& call) {
  uint32_t fill = scalar_lane(call.step.scalar("value").value(), call.input_dtype());
  if (call.input_dtype() == DType::float32 && call.has(Fault::pad_fill_packed_bfloat16))
    fill = (fill >> 16) * 0x10001;
  launch_blocks(call, "pad", {fill}, [&] {
    return BlockProgram{.operands = {{.views = {padded_view(call)}, .filled = true}}};
  });
}

template <View (*kView)(const OpCall&)>
void copy_of(const OpCall& call) {
  launch_movement(call, [&] { return kView(call); });
}

}  // namespace

void relayout(const OpCall& call) {
  launch_movement(call, [&] { return plain_view(0, call.output_shape()); });
}

View permuted_view(const OpCall& call) {
  const View source = plain_view(0, call.input_shape());
  const Ints& dims = call.step.list("dims");
  View view = source;
  for (size_t i = 0; i < dims.size(); ++i)
    view.axes[i] = source.axes[axis_of(dims[i], call.input_shape())];
  return view;
}

View sliced_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  const Ints& begins = call.step.list("begins");
  const Ints& strides = call.step.list("step");
  for (size_t i = 0; i < begins.size(); ++i) {
    Axis& axis = view.axes[i];
    view.offset += slice_bound(begins[i], axis.extent) * axis.stride;
    axis.extent = call.output_shape()[i];
    if (!strides.empty() && axis.extent > 1) axis.stride *= strides[i];
  }
  return view;
}

View repeated_view(const OpCall& call) {
  Shape shape = call.input_shape();
  shape.insert(shape.begin(), call.output_shape().size() - shape.size(), 1);
  View view = plain_view(0, shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (call.output_shape()[i] == shape[i]) continue;
    view.axes[i].period = shape[i];
    view.axes[i].extent = call.output_shape()[i];
  }
  return view;
}

View interleaved_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  Axis& along = view.axes[call.axis()];
  along.repeat = call.step.integer("repeats");
  along.extent *= along.repeat;
  return view;
}

Functions movement_functions() {
  return {{"to_layout", relayout},
          {"reshape", relayout},
          {"permute", copy_of<permuted_view>},
          {"transpose", copy_of<transposed_view>},
          {"convert_to_hwc", copy_of<channels_last_view>},
          {"slice", copy_of<sliced_view>},
          {"split", copy_of<split_view>},
          {"pad", pad},
          {"repeat", copy_of<repeated_view>},
          {"repeat_interleave", copy_of<interleaved_view>}};
}

}  // namespace tilecheck::ops
