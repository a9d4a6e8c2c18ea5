// Draws the inputs and attributes of a call, from the op's row. Some ops have a generator of their
// own, for operands that must fit each other or to lean toward their edges. Draft places the
// result.

#include <algorithm>
#include <numeric>

#include "case/limits.hpp"
#include "case/op_table.hpp"
#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/draft.hpp"
#include "properties/ops/draw_types.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kMostPieces = 6;

/// Takes the step's first input with values, and gives its type.
TensorType take(Draft& draft, Step& step, Wanted wanted = {}) {
  const OpSignature& signature = signature_of(step.op);
  wanted.dtypes = signature.dtypes;
  wanted.sharded = signature.from_sharded;
  if (!wanted.dims) wanted.dims = std::ranges::find_if(signature.inputs, &Input::has_values)->dims;
  step.in.push_back(draft.operand(wanted));
  return draft.type_of(step.in.back());
}

void add_attributes(Draft& draft, Step& step, const TensorType& first,
                    int64_t most_growth = kSaturated) {
  draw_attributes(draft.choices, step, first.shape, first.dtype,
                  std::min(draft.growth_room(first.shape), most_growth));
}

bool has_every_form(const Draft& draft, const Step& step) {
  return draft.scope.backend.takes_every_form(step.op);
}

/// The dtypes that may stand beside this one in arithmetic.
DTypeSet partners_of(DType dtype) { return is_float(dtype) ? kFloats : DTypeSet{dtype}; }

/// Those that a result in this layout can have.
DTypeSet storable(const Draft& draft, const TensorType& type) {
  return draft.scope.dtypes & (type.tiled() ? kAllDTypes : kPlainFloats | kIntegers);
}

bool fits_scope(const Draft& draft, const Shape& shape) {
  return bulk_of(shape) <= draft.scope.max_elements;
}

/// A shape that broadcasts with `shape`, and may stretch its axes of extent 1.
Shape draw_broadcast_shape(Draft& draft, Shape shape, int64_t room) {
  Choices& choices = draft.choices;
  if (choices.percent(draft.style.model ? 30 : 60)) {
    if (rank_of(shape) < limits::kRank && choices.percent(15)) shape.insert(shape.begin(), 1);
    for (int64_t& extent : shape) {
      if (extent == 1 && choices.percent(50)) {
        extent = draw_count(choices, room);
      } else if (choices.percent(40)) {
        extent = 1;
      }
    }
    if (choices.percent(25))
      shape.erase(shape.begin(), shape.begin() + choices.between(0, rank_of(shape)));
  }
  for (size_t axis = 0; !fits_scope(draft, shape); ++axis) shape[axis] = 1;
  return shape;
}

/// A feature map [N, H, W, C], in rows.
void as_feature_map(Choices& choices, TensorType& type) {
  type.shape = {choices.one_of({1, 1, 2}), 4 * choices.scaled(8), 4 * choices.scaled(8),
                32 * choices.scaled(4)};
  type.layout = Layout::row_major;
  if (choices.percent(50)) type.memory.memory_layout = MemoryLayout::height_sharded;
}

/// A few planes [1, 1, C, HW], each spread over the cores.
void as_planes(Choices& choices, TensorType& type) {
  type.shape = {1, 1, choices.scaled(32), 32 * choices.scaled(256)};
  type.layout = Layout::row_major;
  type.memory.memory_layout = MemoryLayout::width_sharded;
}

/// Pixels [N, 1, HW, C] in whole tiles.
void as_pixels(Choices& choices, TensorType& type) {
  type.shape = {choices.one_of({1, 1, 2}), 1, 32 * choices.scaled(32), 32 * choices.scaled(20)};
  if (choices.percent(70)) return;
  type.layout = choices.one_of({Layout::row_major, Layout::tile});
  type.memory.memory_layout = MemoryLayout::height_sharded;
}

void draw_result_dtype(Draft& draft, Step& step, const TensorType& first, DType values) {
  const DTypeSet allowed = storable(draft, first) & (is_float(values) ? kFloats : kIntegers);
  if (!allowed.empty() && draft.choices.percent(15))
    step.dtype = draw_dtype(draft.choices, allowed);
}

/// A weight or a bias.
void take_row(Draft& draft, Step& step, int64_t width, const TensorType& first) {
  Shape row(draft.choices.one_of({1, 1, 2, 4}), 1);
  row.back() = width;
  step.in.push_back(draft.partner(row, partners_of(first.dtype), first));
}

/// Its data is fitted to the values once the call is complete.
std::string new_indices(Draft& draft, Shape shape, const TensorType& values) {
  TensorType type{std::move(shape), DType::uint32, values.layout, values.tile};
  if (draft.choices.percent(30))
    type.dtype = draw_dtype(draft.choices, (draft.scope.dtypes & kIntegers) | DTypeSet{type.dtype});
  if (draft.scope.backend.layouts.has(Layout::row_major) &&
      (!draft.is_affordable(type) || draft.choices.percent(30)))
    type = {type.shape, type.dtype};
  type.memory = draft.draw_placement(type);
  return draft.new_input(type);
}

/// A shape with these dims, that agrees with the inputs so far.
Shape draw_bound_shape(Draft& draft, const Dims& dims, Extents& extents, int64_t room) {
  Shape shape = dims.has_leading ? extents.leading().value_or(Shape{}) : Shape{};
  for (const std::string& name : dims.names) shape.push_back(extents.find(name).value_or(1));
  for (size_t back = 1; back <= dims.names.size(); ++back) {
    if (!extents.find(dims.names[dims.names.size() - back]))
      shape[shape.size() - back] =
          draw_extent(draft.choices, std::max<int64_t>(room / bulk_of(shape), 1));
  }
  extents.bind(dims, shape);
  return shape;
}

/// All that an op needs whose row says how its inputs fit together.
void draw_from_row(Draft& draft, Step& step) {
  const OpSignature& signature = signature_of(step.op);
  const TensorType first = take(draft, step);
  Extents extents;
  if (signature.inputs[0].dims) extents.bind(*signature.inputs[0].dims, first.shape);
  for (const auto& [name, dims, role, optional] : std::span(signature.inputs).subspan(1)) {
    if (optional && draft.choices.percent(step.in.size() == 1 ? 45 : 30)) break;
    if (role == Role::per_column) {
      take_row(draft, step, first.shape.back(), first);
      continue;
    }
    const Shape shape =
        dims ? draw_bound_shape(draft, *dims, extents, draft.scope.max_elements) : first.shape;
    step.in.push_back(role == Role::indices
                          ? new_indices(draft, shape, first)
                          : draft.partner(shape,
                                          signature.has_one_dtype ? DTypeSet{first.dtype}
                                                                  : partners_of(first.dtype),
                                          first));
  }
  add_attributes(draft, step, first);
  if (signature.dtype == Takes::optional) draw_result_dtype(draft, step, first, first.dtype);
}

void draw_to_layout(Draft& draft, Step& step) {
  const TensorType type = take(draft, step);
  const bool tiled = is_block_float(type.dtype) || draft.choices.percent(type.tiled() ? 15 : 90);
  step.layout = tiled ? Layout::tile : Layout::row_major;
  if (const Size2 tile = draw_tile(draft.choices, draft.style); tiled && tile != kDefaultTile)
    step.tile = tile;
}

void draw_typecast(Draft& draft, Step& step) {
  const TensorType type = take(draft, step);
  step.dtype = draw_dtype(draft.choices, storable(draft, type) | DTypeSet{type.dtype});
}

void draw_reshape(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const Shape from = take(draft, step).shape;
  int64_t left = element_count(from);
  step.shape.assign(choices.percent(90) ? choices.between(1, 4)
                                        : choices.between(left == 1 ? 0 : 1, limits::kRank),
                    1);
  for (size_t axis = step.shape.size(); axis-- > 0;) {
    const bool keeps_width = axis + 1 == step.shape.size() && left > 0 && choices.percent(25);
    const int64_t extent = keeps_width ? extent_from_end(from, 1) : draw_divisor(choices, left);
    step.shape[axis] = axis == 0 ? left : extent;
    left /= extent;
  }
  if (element_count(from) > 0 && !step.shape.empty() && choices.percent(15))
    step.shape[choices.between(0, rank_of(step.shape) - 1)] = -1;
}

void draw_concat(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType first = take(draft, step, {.dims = Dims("... N")});
  add_attributes(draft, step, first);
  for (int64_t more = choices.one_of({0, 1, 1, 1, 1, 2, 2, 3}); more > 0; --more) {
    Shape shape = first.shape;
    int64_t& extent = shape[axis_of(step.integer("dim"), shape)];
    if (choices.percent(60))
      extent = choices.percent(4) ? 0 : draw_extent(choices, std::max<int64_t>(extent, 1));
    step.in.push_back(draft.partner(shape, {first.dtype}, first));
  }
  // Long lists, out of the same few tensors.
  const int64_t room = std::min<int64_t>(draft.growth_room(first.shape), 400);
  for (int64_t count = choices.percent(30) ? choices.between(1, room) : 0;
       std::ssize(step.in) < count;)
    step.in.push_back(choices.pick(step.in));
}

void draw_slice(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const bool strided = choices.percent(35);
  Ints begins;
  Ints ends;
  Ints strides;
  for (const int64_t extent : take(draft, step).shape) {
    int64_t begin = extent == 0 || choices.percent(50)
                        ? 0
                        : draw_extent(choices, extent) - choices.between(0, 1);
    if (begin == extent && choices.percent(90)) begin = 0;
    int64_t end = begin == extent || choices.percent(50)
                      ? extent
                      : begin + draw_extent(choices, extent - begin);
    if (end < extent && choices.percent(15)) end -= extent;
    if (begin > 0 && begin < extent && choices.percent(15)) begin -= extent;
    begins.push_back(begin);
    ends.push_back(end == extent && choices.percent(5) ? end + 7 : end);
    if (strided) strides.push_back(choices.one_of({1, 1, 2, 2, 3, 17}));
  }
  step.set("begins", std::move(begins));
  step.set("ends", std::move(ends));
  step.set("step", std::move(strides));
}

void draw_pad(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType type = take(draft, step);
  Ints padding;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const bool inner = axis + 2 >= type.shape.size();
    const auto amount = [&] {
      return choices.percent(inner ? 50 : 12) ? draw_extent(choices, inner ? 33 : 2) : 0;
    };
    padding.insert(padding.end(), {amount(), amount()});
  }
  step.set("padding", std::move(padding));
  if (choices.percent(80)) step.set("value", draw_scalar(choices, type.dtype));
}

void draw_split(Draft& draft, Step& step) {
  const Shape shape = take(draft, step).shape;
  const int64_t dim = draw_dim(draft.choices, shape);
  const int64_t extent = std::max<int64_t>(shape[axis_of(dim, shape)], 1);
  const int64_t size = draft.choices.percent(50) ? ceil_div(extent, draft.choices.between(2, 4))
                                                 : draw_extent(draft.choices, extent + 1);
  step.set("dim", Ints{dim});
  step.set("split_size", Ints{std::max(size, ceil_div(extent, kMostPieces))});
}

void draw_embedding(Draft& draft, Step& step) {
  const TensorType table = take(draft, step);
  const int64_t room =
      std::max<int64_t>(draft.scope.max_elements / std::max<int64_t>(table.shape[1], 1), 1);
  const Shape ids =
      draft.style.model
          ? Shape{draft.choices.scaled(std::clamp<int64_t>(room / 32, 1, 8)),
                  std::min<int64_t>(room,
                                    32 * draft.choices.scaled(std::max<int64_t>(room / 256, 1)))}
          : draw_shape(draft.choices, draft.style, draft.choices.one_of({0, 1, 2, 2, 2, 3}), room);
  step.in.insert(step.in.begin(), new_indices(draft, ids, table));
}

void draw_gather(Draft& draft, Step& step) {
  const TensorType values = take(draft, step);
  add_attributes(draft, step, values);
  Shape shape = values.shape;
  const size_t along = axis_of(step.integer("dim"), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 0 && draft.choices.percent(axis == along ? 80 : 20))
      shape[axis] = draw_extent(draft.choices, shape[axis] * (axis == along ? 2 : 1));
  }
  step.in.push_back(new_indices(draft, fits_scope(draft, shape) ? shape : values.shape, values));
}

void draw_interleaved_product(Draft& draft, Step& step) {
  const TensorType first = take(draft, step);
  add_attributes(draft, step, first);
  const int64_t repeats = step.integer("repeats");
  const int64_t room = draft.growth_room(first.shape) / std::max<int64_t>(repeats, 1);
  Shape shape = first.shape;
  int64_t& extent = shape[axis_of(step.integer("dim"), shape)];
  extent = draft.choices.percent(60) ? repeats : extent * repeats;
  // Stretching that axis would make it neither of the two lengths that fit.
  step.in.push_back(draft.partner(draw_broadcast_shape(draft, shape, extent == 1 ? 1 : room),
                                  partners_of(first.dtype), first));
}

void draw_convert_to_hwc(Draft& draft, Step& step) { take(draft, step, {.usual_form = as_planes}); }

void draw_upsample(Draft& draft, Step& step) {
  const TensorType type = take(draft, step, {.usual_form = as_feature_map});
  add_attributes(draft, step, type, 64);
  if (!is_float(type.dtype)) step.set("mode", {});
}

void draw_binary(Draft& draft, Step& step) {
  const TensorType first = take(draft, step);
  add_attributes(draft, step, first);
  if (!step.gives("scalar") || draft.choices.percent(53)) {
    step.set("scalar", {});
    const Shape shape = draw_broadcast_shape(draft, first.shape, draft.growth_room(first.shape));
    step.in.push_back(draft.partner(shape, partners_of(first.dtype), first));
    if (draft.choices.percent(30)) std::swap(step.in[0], step.in[1]);
  }
  draw_result_dtype(draft, step, draft.type_of(step.in[0]), first.dtype);
}

void draw_where(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType values = take(draft, step);
  const int64_t scalars = has_every_form(draft, step) ? choices.one_of({0, 0, 0, 1, 1, 2}) : 0;
  const bool swaps = choices.percent(50);
  if (scalars == 0)
    step.in.push_back(draft.partner(draw_broadcast_shape(draft, values.shape, 1),
                                    partners_of(values.dtype), values));
  if (swaps) std::ranges::reverse(step.in);
  // The result takes the condition's layout and the first value's dtype.
  const TensorType first = draft.type_of(step.in[0]);
  TensorType condition{draw_broadcast_shape(draft, values.shape, 1), first.dtype, first.layout,
                       first.tile};
  if (scalars < 2 && choices.percent(draft.style.model ? 10 : 60))
    condition.dtype = draw_dtype(choices, storable(draft, first) | DTypeSet{first.dtype});
  condition.memory = draft.draw_placement(condition);
  // Other fills hardly ever give a zero. TT-NN defines no condition but 0 and 1.
  Data mask{Fill::mask, choices.word() % 10000};
  if (draft.scope.backend.arithmetic == Arithmetic::float32 && choices.percent(50))
    mask.fill = Fill::edges;
  step.in.insert(step.in.begin(), draft.new_name());
  draft.add(input_step(step.in[0], condition, mask));
  if (scalars == 2 || (scalars == 1 && swaps))
    step.set("true_value", draw_scalar(choices, first.dtype));
  if (scalars == 2 || (scalars == 1 && !swaps))
    step.set("false_value", draw_scalar(choices, first.dtype));
  step.in.resize(3 - scalars);
  draw_result_dtype(draft, step, condition, first.dtype);
}

void draw_reduction(Draft& draft, Step& step) {
  const TensorType first = take(draft, step);
  add_attributes(draft, step, first);
  if (!has_every_form(draft, step)) step.set("dim", Ints{draw_dim(draft.choices, first.shape)});
}

void draw_norm(Draft& draft, Step& step) {
  const bool is_grouped = step.op == Op::group_norm;
  const TensorType first = take(draft, step, {.usual_form = is_grouped ? as_pixels : nullptr});
  add_attributes(draft, step, first);
  int64_t rows = draft.choices.one_of({0, 0, 1, 2, 2});
  if (rows == 1 && (is_grouped || !has_every_form(draft, step))) rows = 0;
  for (; rows > 0; --rows) take_row(draft, step, first.shape.back(), first);
}

/// The N of a product whose first operand is `a`, and whose second has `rest` elements a column.
int64_t draw_columns(Draft& draft, const Shape& a, int64_t rest) {
  const int64_t most = draft.scope.max_elements;
  const int64_t depth = std::max<int64_t>(a.back(), 1);
  // The second operand, the result and the count of products each have a limit.
  const int64_t room = std::max<int64_t>(
      std::min({most / rest, most * depth / bulk_of(a), 128 * most / bulk_of(a)}), 1);
  const int64_t columns =
      draft.style.model
          ? draw_model_extent(draft.choices, room)
          : draw_extent(draft.choices, std::clamp<int64_t>(
                                           std::min(most, std::max<int64_t>(most / 8, 8192)) / rest,
                                           1, std::max<int64_t>(room / 8, 100)));
  const int64_t least = std::max(columns, ceil_div(draft.scope.min_elements, rest));
  return draft.scope.tile_aligned ? round_up(least, 32) : least;
}

void draw_matmul(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  TensorType a = take(draft, step, {.dims = Dims("... K")});
  const bool has_options = has_every_form(draft, step) && choices.percent(50);
  if (has_options && a.shape.size() > 1 && choices.percent(40)) {
    step.set("transpose_a", Ints{1});
    std::swap(a.shape.back(), a.shape[a.shape.size() - 2]);
  }
  const int64_t depth = a.shape.back();
  Shape shape{depth};
  if (choices.percent(draft.style.model ? 98 : 88)) {
    const Shape batch(a.shape.begin(), a.shape.end() - std::min<int64_t>(rank_of(a.shape), 2));
    shape = choices.percent(draft.style.model ? 70 : 30) ? Shape{}
                                                         : draw_broadcast_shape(draft, batch, 3);
    if (rank_of(shape) > limits::kRank - 2) shape.erase(shape.begin());
    shape.push_back(depth);
    if (!fits_scope(draft, shape)) shape = {depth};
    shape.push_back(draw_columns(draft, a.shape, bulk_of(shape)));
  }
  const int64_t columns = shape.back();
  if (has_options && shape.size() > 1 && choices.percent(40)) {
    step.set("transpose_b", Ints{1});
    std::swap(shape.back(), shape[shape.size() - 2]);
  }
  step.in.push_back(draft.partner(shape, kFloats, a));
  if (has_options && shape.size() > 1 && choices.percent(40)) take_row(draft, step, columns, a);
  if (has_options) draw_result_dtype(draft, step, a, a.dtype);
}

}  // namespace

Step draw_op(Draft& draft, Op op) {
  static const OpTable<void (*)(Draft&, Step&)> own_generators(
      {{{"to_layout", draw_to_layout},
        {"typecast", draw_typecast},
        {"reshape", draw_reshape},
        {"concat", draw_concat},
        {"split", draw_split},
        {"slice", draw_slice},
        {"pad", draw_pad},
        {"embedding", draw_embedding},
        {"gather", draw_gather},
        {"repeat_interleave_multiply", draw_interleaved_product},
        {"convert_to_hwc", draw_convert_to_hwc},
        {"upsample", draw_upsample},
        {"binary", draw_binary},
        {"comparison", draw_binary},
        {"where", draw_where},
        {"reduction", draw_reduction},
        {"layer_norm", draw_norm},
        {"group_norm", draw_norm},
        {"matmul", draw_matmul}}});
  Step step{.op = op};
  const auto* own = own_generators.find(op);
  (own != nullptr ? *own : draw_from_row)(draft, step);
  return step;
}

}  // namespace tilecheck
