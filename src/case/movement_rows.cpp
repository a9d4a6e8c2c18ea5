// The rows and shape rules of the ops that pick and rearrange elements.

#include <algorithm>

#include "case/rows.hpp"

namespace tilecheck::rows {
namespace {

Shapes reshaped(const Step& step, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  Shape shape = step.shape;
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  check_shape(shape, "shape");
  if (open != shape.end()) {
    if (element_count(shape) == 0) reject("shape", "-1 is ambiguous beside an extent of 0");
    *open = element_count(from) / element_count(shape);
  }
  if (element_count(shape) != element_count(from)) {
    reject("shape", "{} cannot hold the {} elements of {}", to_text(step.shape),
           element_count(from), to_text(from));
  }
  return {shape};
}

Shapes permuted(const Step& step, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  Shape shape;
  for (const int64_t dim : step.list("dims")) shape.push_back(from[axis_of(dim, from)]);
  return {shape};
}

Shapes transposed(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  if (!shape.empty())
    std::swap(shape[axis_of(step.integer("dim0"), shape)],
              shape[axis_of(step.integer("dim1"), shape)]);
  return {shape};
}

Shapes with_channels_last(const Step& /*step*/, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  return {{from[0], 1, from[3], from[2]}};
}

Shapes concatenated(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  if (shape.empty()) reject("in", "needs at least one dim");
  const size_t along = axis_of(step.integer("dim"), shape);
  for (const TensorType* input : inputs.subspan(1)) {
    Shape other = input->shape;
    if (other.size() == shape.size()) other[along] = shape[along];
    if (other != shape) {
      reject("in", "{} and {} may differ only along dim {}", to_text(inputs[0]->shape),
             to_text(input->shape), along);
    }
    shape[along] += input->shape[along];
  }
  return {shape};
}

/// The last piece is what is left.
Shapes pieces(const Step& step, InputTypes inputs) {
  const Shape& whole = inputs[0]->shape;
  const size_t along = axis_of(step.integer("dim"), whole);
  const int64_t size = step.integer("split_size");
  const int64_t number = std::max<int64_t>(ceil_div(whole[along], size), 1);
  if (number > limits::kInputsPerStep)
    reject("split_size", "{} pieces are more than the limit of {}", number, limits::kInputsPerStep);
  Shapes shapes(number, whole);
  for (int64_t i = 0; i < number; ++i) shapes[i][along] = std::min(size, whole[along] - i * size);
  return shapes;
}

Shapes sliced(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  const Ints& strides = step.list("step");
  for (size_t i = 0; i < shape.size(); ++i) {
    const int64_t span =
        slice_bound(step.list("ends")[i], shape[i]) - slice_bound(step.list("begins")[i], shape[i]);
    shape[i] = span <= 0 ? 0 : ceil_div(span, strides.empty() ? 1 : strides[i]);
  }
  return {shape};
}

Shapes padded(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  const Ints& padding = step.list("padding");
  for (size_t i = 0; i < padding.size(); ++i) shape[i / 2] += padding[i];
  return {shape};
}

Shapes repeated(const Step& step, InputTypes inputs) {
  Shape shape = step.list("repeats");
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = saturating_multiply(shape[i], extent_from_end(inputs[0]->shape, shape.size() - i));
  return {shape};
}

Shapes upsampled(const Step& step, InputTypes inputs) {
  if (step.gives("mode")) check_dtype("in", inputs[0]->dtype, kFloats, "bilinear upsample");
  Shape shape = inputs[0]->shape;
  for (const size_t i : {1, 2}) shape[i] = saturating_multiply(shape[i], step.list("scale")[i - 1]);
  return {shape};
}

Shapes looked_up(const Step& /*step*/, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  shape.push_back(inputs[1]->shape[1]);
  return {shape};
}

Shapes gathered(const Step& step, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  const Shape& shape = inputs[1]->shape;
  const size_t along = axis_of(step.integer("dim"), from);
  bool fits = shape.size() == from.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) fits = i == along || shape[i] <= from[i];
  if (fits) return {shape};
  reject("in", "indices of {} need the rank of {}, and may be longer only along dim {}",
         to_text(shape), to_text(from), along);
}

OpSignature placement(Op op, std::string name, std::optional<bool> from_sharded,
                      std::optional<bool> to_sharded) {
  return {.op = op,
          .name = std::move(name),
          .family = "placement",
          .inputs = {{"x"}},
          .shapes = like_input,
          .from_sharded = from_sharded,
          .to_sharded = to_sharded};
}

Attribute positions(std::string key, int64_t simplest) {
  return {.key = std::move(key),
          .type = AttributeType::per_axis,
          .least = INT64_MIN,
          .most = INT64_MAX,
          .simplest = simplest,
          .relation = Relation::positions};
}

}  // namespace

Shapes interleaved(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  int64_t& extent = shape[axis_of(step.integer("dim"), shape)];
  extent = saturating_multiply(extent, step.integer("repeats"));
  return {shape};
}

std::vector<OpSignature> movement_rows() {
  constexpr AttributeType kList = AttributeType::per_axis;
  const Input any{"x"};
  const Input no_scalar{"x", Dims("... N")};
  const Attribute strides{"step", kList, true, Ints{}};
  const Attribute padding{.key = "padding", .type = kList, .least = 0, .simplest = 0, .width = 2};
  const Attribute copies{
      .key = "repeats", .type = kList, .least = 0, .relation = Relation::adds_axes};
  const Attribute scale{.key = "scale", .type = AttributeType::count, .width = 2};
  const Attribute mode{.key = "mode",
                       .type = AttributeType::choice,
                       .optional = true,
                       .fallback = Ints{0},
                       .choices = {"nearest", "bilinear"}};
  const Attribute dim = axis();
  // clang-format off
  return {
    placement(Op::reshard, "reshard", true, true),
    placement(Op::to_memory_config, "to_memory_config", {}, {}),
    placement(Op::interleaved_to_sharded, "interleaved_to_sharded", false, true),
    placement(Op::sharded_to_interleaved, "sharded_to_interleaved", true, false),
    {.op = Op::to_layout, .name = "to_layout", .inputs = {any}, .layout = Takes::required, .shapes = like_input},
    {.op = Op::reshape, .name = "reshape", .inputs = {any}, .shape = Takes::required, .shapes = reshaped},
    {.op = Op::permute, .name = "permute", .inputs = {any}, .attributes = {{"dims", AttributeType::permutation}}, .shapes = permuted},
    {.op = Op::transpose, .name = "transpose", .inputs = {any}, .attributes = {axis("dim0"), axis("dim1")}, .shapes = transposed},
    {.op = Op::concat, .name = "concat", .inputs = {any}, .takes_a_list = true, .attributes = {dim}, .shapes = concatenated, .has_one_dtype = true},
    {.name = "split", .inputs = {no_scalar}, .attributes = {count("split_size"), dim}, .shapes = pieces, .has_several_results = true},
    {.op = Op::slice, .name = "slice", .inputs = {any}, .attributes = {positions("begins", 0), positions("ends", 1), strides}, .shapes = sliced},
    {.op = Op::pad, .name = "pad", .inputs = {any}, .attributes = {padding, scalar("value", Scalar{})}, .shapes = padded},
    {.op = Op::repeat, .name = "repeat", .inputs = {any}, .attributes = {copies}, .shapes = repeated},
    {.op = Op::repeat_interleave, .name = "repeat_interleave", .inputs = {no_scalar}, .attributes = {count("repeats", 0), dim}, .shapes = interleaved},
    {.op = Op::convert_to_hwc, .name = "convert_to_hwc", .inputs = {{"x", Dims("N 1 C HW")}}, .shapes = with_channels_last},
    {.op = Op::upsample, .name = "upsample", .inputs = {{"x", Dims("N H W C")}}, .attributes = {scale, mode}, .shapes = upsampled},
    {.name = "embedding", .inputs = {{"ids", Dims("..."), Role::indices}, {"table", Dims("V D")}}, .shapes = looked_up, .temporaries = 1},
    {.name = "gather", .inputs = {no_scalar, {"index", {}, Role::indices}}, .attributes = {dim}, .shapes = gathered, .temporaries = 1},
  };
  // clang-format on
}

}  // namespace tilecheck::rows
