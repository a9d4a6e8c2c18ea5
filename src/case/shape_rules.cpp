#include <algorithm>
#include <cfloat>

#include "case/limits.hpp"
#include "case/op_rules.hpp"
#include "case/rule.hpp"
#include "case/type_rules.hpp"

namespace tilecheck {
namespace {

size_t checked_axis(const char* key, int64_t dim, const Shape& shape,
                    bool scalar_has_axis = false) {
  const int64_t rank = shape.empty() && scalar_has_axis ? 1 : rank_of(shape);
  if (dim < -rank || dim >= rank) reject(key, "{} has no dim {}", to_text(shape), dim);
  return axis_of(dim, shape);
}

void check_one_per_dim(const char* key, size_t count, const Shape& shape) {
  if (count != shape.size()) {
    reject(key, "needs one entry for each dim of {}, but has {}", to_text(shape), count);
  }
}

int64_t checked_count(const char* key, int64_t count, int64_t least) {
  if (count < least || count > limits::kElements) {
    reject(key, "{} is outside {} to {}", count, least, limits::kElements);
  }
  return count;
}

void check_image(const Shape& shape, const char* form) {
  if (shape.size() != 4 || shape[1] != 1) reject("in", "needs {}, not {}", form, to_text(shape));
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t left = extent_from_end(a, back);
    const int64_t right = extent_from_end(b, back);
    if (left != right && left != 1 && right != 1) {
      reject("in", "{} and {} do not broadcast", to_text(a), to_text(b));
    }
    shape[shape.size() - back] = left == 1 ? right : left;
  }
  return shape;
}

Shape broadcast_all(InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  for (const TensorType* input : inputs.subspan(1)) shape = broadcast(shape, input->shape);
  return shape;
}

Shape reshaped(const Step& step, const Shape& from) {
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
  return shape;
}

Shape permuted(const Step& step, const Shape& from) {
  check_one_per_dim("dims", step.dims.size(), from);
  Shape shape;
  unsigned seen = 0;
  for (const int64_t dim : step.dims) {
    const size_t axis = checked_axis("dims", dim, from);
    if ((seen >> axis & 1) != 0) reject("dims", "dim {} is listed twice", axis);
    seen |= 1U << axis;
    shape.push_back(from[axis]);
  }
  return shape;
}

Shape transposed(const Step& step, Shape shape) {
  const size_t first = checked_axis("dim0", step.dim0, shape, true);
  const size_t second = checked_axis("dim1", step.dim1, shape, true);
  if (!shape.empty()) std::swap(shape[first], shape[second]);
  return shape;
}

Shape concatenated(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  const size_t axis = checked_axis("dim", step.dim, shape);
  for (const TensorType* input : inputs.subspan(1)) {
    Shape other = input->shape;
    if (other.size() == shape.size()) other[axis] = shape[axis];
    if (other != shape) {
      reject("in", "{} and {} may differ only along dim {}", to_text(inputs[0]->shape),
             to_text(input->shape), axis);
    }
    shape[axis] += input->shape[axis];
  }
  return shape;
}

Shape sliced(const Step& step, Shape shape) {
  check_one_per_dim("begins", step.begins.size(), shape);
  check_one_per_dim("ends", step.ends.size(), shape);
  if (!step.step.empty()) check_one_per_dim("step", step.step.size(), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = step.step.empty() ? 1 : checked_count("step", step.step[axis], 1);
    const int64_t span =
        slice_bound(step.ends[axis], shape[axis]) - slice_bound(step.begins[axis], shape[axis]);
    shape[axis] = span <= 0 ? 0 : (span - 1) / stride + 1;
  }
  return shape;
}

Shape padded(const Step& step, Shape shape) {
  check_one_per_dim("padding", step.padding.size(), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] += checked_count("padding", step.padding[axis].before, 0);
    shape[axis] += checked_count("padding", step.padding[axis].after, 0);
  }
  return shape;
}

Shape repeated(const Step& step, const Shape& from) {
  Shape shape = step.repeat_counts;
  if (shape.size() < from.size()) check_one_per_dim("repeats", shape.size(), from);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = saturating_multiply(checked_count("repeats", shape[axis], 0),
                                      extent_from_end(from, shape.size() - axis));
  }
  return shape;
}

Shape interleaved(const Step& step, Shape shape) {
  int64_t& extent = shape[checked_axis("dim", step.dim, shape)];
  extent = saturating_multiply(extent, checked_count("repeats", step.repeats, 0));
  return shape;
}

Shape interleaved_product(const Step& step, const Shape& a, Shape b) {
  const Shape shape = interleaved(step, a);
  check_shape(shape, "repeats");
  const size_t back = a.size() - axis_of(step.dim, a);
  if (back <= b.size() && b[b.size() - back] == step.repeats) {
    b[b.size() - back] = extent_from_end(shape, back);
  }
  return broadcast(shape, b);
}

Shape upsampled(const Step& step, Shape shape) {
  if (shape.size() != 4) reject("in", "needs [N, H, W, C], not {}", to_text(shape));
  shape[1] = saturating_multiply(shape[1], checked_count("scale", step.scale.height, 1));
  shape[2] = saturating_multiply(shape[2], checked_count("scale", step.scale.width, 1));
  return shape;
}

Shape reduced(const Step& step, Shape shape) {
  const size_t axis = checked_axis("dim", step.dim, shape, true);
  if (shape.empty()) return shape;
  if (step.op == Op::max && shape[axis] == 0) reject("dim", "an empty dim has no maximum");
  shape[axis] = 1;
  if (!step.keepdim) shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return shape;
}

Shape normalised(const Step& step, InputTypes inputs) {
  const Shape& shape = inputs[0]->shape;
  if (shape.empty()) reject("in", "needs at least one dim");
  if (step.op == Op::group_norm) {
    check_image(shape, "[N, 1, HW, C]");
    if (shape[3] % checked_count("num_groups", step.num_groups, 1) != 0) {
      reject("num_groups", "{} does not divide the {} channels", step.num_groups, shape[3]);
    }
  }
  if (!(step.epsilon >= 0 && step.epsilon <= FLT_MAX)) {
    reject("epsilon", "{} is negative or not finite", step.epsilon);
  }
  for (const TensorType* input : inputs.subspan(1)) {
    if (element_count(input->shape) != shape.back() ||
        extent_from_end(input->shape, 1) != shape.back()) {
      reject("in", "weight and bias must be one row of {}, not {}", shape.back(),
             to_text(input->shape));
    }
  }
  return shape;
}

Shape multiplied(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) reject("in", "each operand needs at least one dim");
  if (a.back() != extent_from_end(b, b.size() == 1 ? 1 : 2)) {
    reject("in", "the inner extents of {} and {} differ", to_text(a), to_text(b));
  }
  const auto batch = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<int64_t>(rank_of(shape), 2));
  };
  Shape shape = broadcast(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(extent_from_end(a, 2));
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

}  // namespace

int64_t slice_bound(int64_t index, int64_t extent) {
  return std::clamp<int64_t>(index < 0 ? index + extent : index, 0, extent);
}

Shape result_shape(const Step& step, InputTypes inputs) {
  if (step.op == Op::input) return step.shape;
  const Shape& first = inputs[0]->shape;
  switch (family_of(step.op)) {
    case Family::reshape: return reshaped(step, first);
    case Family::permute: return permuted(step, first);
    case Family::transpose: return transposed(step, first);
    case Family::concat: return concatenated(step, inputs);
    case Family::slice: return sliced(step, first);
    case Family::pad: return padded(step, first);
    case Family::repeat: return repeated(step, first);
    case Family::repeat_interleave: return interleaved(step, first);
    case Family::repeat_interleave_multiply:
      return interleaved_product(step, first, inputs[1]->shape);
    case Family::upsample: return upsampled(step, first);
    case Family::binary:
    case Family::where: return broadcast_all(inputs);
    case Family::reduction: return reduced(step, first);
    case Family::layer_norm:
    case Family::group_norm: return normalised(step, inputs);
    case Family::matmul: return multiplied(first, inputs[1]->shape);
    case Family::convert_to_hwc:
      check_image(first, "[N, 1, C, HW]");
      return {first[0], 1, first[3], first[2]};
    case Family::softmax: checked_axis("dim", step.dim, first, true); return first;
    default: return first;
  }
}

}  // namespace tilecheck
