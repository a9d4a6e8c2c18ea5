// One generator for each family of ops. It picks the inputs and the attributes; Draft places the
// result.

#include <numeric>

#include "case/limits.hpp"
#include "case/whole_units.hpp"
#include "properties/generate/draft.hpp"
#include "properties/generate/draw_model.hpp"

namespace tilecheck {
namespace {

/// Takes the step's first input, and gives its type.
TensorType take(Draft& draft, Step& step, Wanted wanted = {}) {
  wanted.dtypes = wanted.dtypes & signature_of(step.op).dtypes;
  step.in.push_back(draft.operand(wanted));
  return draft.type_of(step.in.back());
}

int64_t draw_dim(Choices& choices, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(rank_of(shape), 1);
  const int64_t axis = choices.percent(50)
                           ? choices.between(std::max<int64_t>(rank - 2, 0), rank - 1)
                           : choices.between(0, rank - 1);
  return choices.percent(25) ? axis - rank : axis;
}

/// A factor of growth, which is taken out of `room`.
int64_t draw_count(Choices& choices, int64_t& room) {
  const int64_t count =
      choices.percent(70) ? choices.between(1, std::min<int64_t>(room, 4)) : choices.scaled(room);
  room /= count;
  return count;
}

int64_t draw_divisor(Choices& choices, int64_t number) {
  int64_t divisor = choices.scaled(std::max<int64_t>(number, 1));
  while (number % divisor != 0) --divisor;
  return choices.percent(50) || number == 0 ? divisor : number / divisor;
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

void draw_placement_op(Draft& draft, Step& step) {
  Wanted wanted;
  if (step.op != Op::to_memory_config) wanted.sharded = step.op != Op::interleaved_to_sharded;
  take(draft, step, wanted);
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

void draw_permute(Draft& draft, Step& step) {
  const int64_t rank = rank_of(take(draft, step).shape);
  step.dims.resize(rank);
  std::iota(step.dims.begin(), step.dims.end(), draft.choices.percent(15) ? -rank : 0);
  draft.choices.shuffle(step.dims);
}

void draw_transpose(Draft& draft, Step& step) {
  const Shape shape = take(draft, step).shape;
  step.dim0 = draw_dim(draft.choices, shape);
  step.dim1 = draw_dim(draft.choices, shape);
  if (step.dim0 == step.dim1) step.dim1 = draw_dim(draft.choices, shape);
}

void draw_concat(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType first = take(draft, step, {.min_rank = 1});
  step.dim = draw_dim(choices, first.shape);
  for (int64_t more = choices.one_of({0, 1, 1, 1, 1, 2, 2, 3}); more > 0; --more) {
    Shape shape = first.shape;
    int64_t& extent = shape[axis_of(step.dim, shape)];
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
    step.begins.push_back(begin);
    step.ends.push_back(end == extent && choices.percent(5) ? end + 7 : end);
    if (strided) step.step.push_back(choices.one_of({1, 1, 2, 2, 3, 17}));
  }
}

void draw_pad(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType type = take(draft, step);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const bool inner = axis + 2 >= type.shape.size();
    const auto amount = [&] {
      return choices.percent(inner ? 50 : 12) ? draw_extent(choices, inner ? 33 : 2) : 0;
    };
    step.padding.push_back({amount(), amount()});
  }
  if (choices.percent(80)) step.value = draw_scalar(choices, type.dtype);
}

void draw_repeat(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const Shape shape = take(draft, step).shape;
  int64_t room = draft.growth_room(shape);
  step.repeat_counts.assign(
      std::min<int64_t>(rank_of(shape) + (choices.percent(20) ? 1 : 0), limits::kRank), 1);
  for (int64_t& count : step.repeat_counts) {
    if (choices.percent(60)) count = choices.percent(1) ? 0 : draw_count(choices, room);
  }
  choices.shuffle(step.repeat_counts);
}

void draw_repeat_interleave(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType first = take(draft, step, {.min_rank = 1});
  int64_t room = draft.growth_room(first.shape);
  step.dim = draw_dim(choices, first.shape);
  step.repeats = choices.percent(1) ? 0 : draw_count(choices, room);
  if (step.op == Op::repeat_interleave) return;
  Shape shape = first.shape;
  int64_t& extent = shape[axis_of(step.dim, shape)];
  extent = choices.percent(60) ? step.repeats : extent * step.repeats;
  // Stretching that axis would make it neither of the two lengths that fit.
  step.in.push_back(draft.partner(draw_broadcast_shape(draft, shape, extent == 1 ? 1 : room),
                                  partners_of(first.dtype), first));
}

void draw_upsample(Draft& draft, Step& step) {
  const TensorType type =
      take(draft, step, {.min_rank = 4, .max_rank = 4, .usual_form = as_feature_map});
  int64_t room = std::min<int64_t>(draft.growth_room(type.shape), 64);
  step.scale = {draw_count(draft.choices, room), draw_count(draft.choices, room)};
  if (draft.choices.percent(50)) std::swap(step.scale.height, step.scale.width);
  if (is_float(type.dtype) && draft.choices.percent(60)) step.mode = UpsampleMode::bilinear;
}

Op draw_activation(Choices& choices, DType dtype) {
  for (;;) {
    const Op op = choices.pick(device_ops());
    if (family_of(op) == Family::unary && signature_of(op).dtypes.has(dtype)) return op;
  }
}

void draw_result_dtype(Draft& draft, Step& step, const TensorType& first, DType values) {
  const DTypeSet allowed = storable(draft, first) & (is_float(values) ? kFloats : kIntegers);
  if (!allowed.empty() && draft.choices.percent(15))
    step.dtype = draw_dtype(draft.choices, allowed);
}

void draw_binary(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType first = take(draft, step);
  if (choices.percent(40)) {
    step.scalar = draw_scalar(choices, first.dtype);
  } else {
    const Shape shape = draw_broadcast_shape(draft, first.shape, draft.growth_room(first.shape));
    step.in.push_back(draft.partner(shape, partners_of(first.dtype), first));
    if (choices.percent(30)) std::swap(step.in[0], step.in[1]);
  }
  if (choices.percent(12)) step.input_a_activation = draw_activation(choices, first.dtype);
  while (step.activations.size() < 3 && choices.percent(15))
    step.activations.push_back(draw_activation(choices, first.dtype));
  draw_result_dtype(draft, step, draft.type_of(step.in[0]), first.dtype);
}

void draw_where(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType values = take(draft, step);
  step.in.push_back(draft.partner(draw_broadcast_shape(draft, values.shape, 1),
                                  partners_of(values.dtype), values));
  if (choices.percent(50)) std::swap(step.in[0], step.in[1]);
  // The result takes the condition's layout and the first value's dtype.
  const TensorType first = draft.type_of(step.in[0]);
  TensorType condition{draw_broadcast_shape(draft, values.shape, 1), first.dtype, first.layout,
                       first.tile};
  if (choices.percent(draft.style.model ? 10 : 60))
    condition.dtype = draw_dtype(choices, storable(draft, first) | DTypeSet{first.dtype});
  condition.memory = draft.draw_placement(condition);
  // Other fills hardly ever give a zero. TT-NN defines no condition but 0 and 1.
  Data mask{Fill::mask, choices.word() % 10000};
  if (draft.scope.backend.arithmetic == Arithmetic::float32 && choices.percent(50))
    mask.fill = Fill::edges;
  step.in.insert(step.in.begin(), draft.new_name());
  draft.add(input_step(step.in[0], condition, mask));
  draw_result_dtype(draft, step, condition, first.dtype);
}

void draw_reduction(Draft& draft, Step& step) {
  const Shape shape = take(draft, step).shape;
  step.dim = draw_dim(draft.choices, shape);
  if (step.op != Op::softmax) step.keepdim = draft.choices.percent(50);
  if (step.op != Op::max || element_count(shape) > 0) return;
  // An empty dim has no maximum.
  TensorType type = draft.type_of(step.in[0]);
  type.shape[axis_of(step.dim, shape)] = 1;
  step.in[0] = draft.partner(type.shape, {type.dtype}, type);
}

void draw_norm(Draft& draft, Step& step) {
  Choices& choices = draft.choices;
  const TensorType first =
      take(draft, step,
           step.op == Op::group_norm ? Wanted{.image = true, .usual_form = as_pixels}
                                     : Wanted{.min_rank = 1});
  const int64_t channels = first.shape.back();
  if (step.op == Op::group_norm) step.num_groups = draw_divisor(choices, channels);
  if (choices.percent(30)) step.epsilon = choices.one_of({0.0, 1e-12, 1e-6, 1e-2, 1.0});
  if (choices.percent(50)) return;
  Shape row(choices.one_of({1, 1, 2, 4}), 1);
  row.back() = channels;
  step.in.push_back(draft.partner(row, kFloats, first));
  step.in.push_back(draft.partner(row, kFloats, first));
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
  const TensorType a = take(draft, step, {.min_rank = 1});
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
  step.in.push_back(draft.partner(shape, kFloats, a));
}

}  // namespace

Step draw_op(Draft& draft, Op op) {
  Step step{.op = op};
  switch (family_of(op)) {
    case Family::placement: draw_placement_op(draft, step); break;
    case Family::to_layout: draw_to_layout(draft, step); break;
    case Family::typecast: draw_typecast(draft, step); break;
    case Family::reshape: draw_reshape(draft, step); break;
    case Family::permute: draw_permute(draft, step); break;
    case Family::transpose: draw_transpose(draft, step); break;
    case Family::concat: draw_concat(draft, step); break;
    case Family::slice: draw_slice(draft, step); break;
    case Family::pad: draw_pad(draft, step); break;
    case Family::repeat: draw_repeat(draft, step); break;
    case Family::repeat_interleave:
    case Family::repeat_interleave_multiply: draw_repeat_interleave(draft, step); break;
    case Family::convert_to_hwc: take(draft, step, {.image = true, .usual_form = as_planes}); break;
    case Family::upsample: draw_upsample(draft, step); break;
    case Family::binary: draw_binary(draft, step); break;
    case Family::where: draw_where(draft, step); break;
    case Family::reduction:
    case Family::softmax: draw_reduction(draft, step); break;
    case Family::layer_norm:
    case Family::group_norm: draw_norm(draft, step); break;
    case Family::matmul: draw_matmul(draft, step); break;
    default: take(draft, step);
  }
  return step;
}

}  // namespace tilecheck
