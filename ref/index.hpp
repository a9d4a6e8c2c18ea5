#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "case/case.hpp"
#include "case/limits.hpp"
#include "core/shape.hpp"

namespace tilecheck::ref {

using Index = std::array<int64_t, limits::kRank>;

/// Visits every index of the shape in row-major order.
template <class Visitor>
void for_each_index(const Shape& shape, const Visitor& visit) {
  Index index{};
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(std::as_const(index));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

inline size_t position_in(const Shape& shape, const Index& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return static_cast<size_t>(position);
}

/// The position in `shape` of what broadcasting puts at `index` of a result of rank `rank`.
inline size_t broadcast_position(const Shape& shape, const Index& index, size_t rank) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) position = position * shape[axis] + index[rank - shape.size() + axis];
  }
  return static_cast<size_t>(position);
}

inline Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t axis = 0; axis < b.size(); ++axis) {
    if (b[axis] != 1) a[a.size() - b.size() + axis] = b[axis];
  }
  return a;
}

inline size_t wrap_dim(int64_t dim, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(std::ssize(shape), 1);
  return static_cast<size_t>((dim + rank) % rank);
}

using Positions = std::vector<size_t>;

/// Calls `visit` with the positions along `axis`, for each index of the other axes in order.
template <class Visitor>
void for_each_line(const Shape& shape, size_t axis, const Visitor& visit) {
  if (shape.empty()) return visit(Positions{0});
  Shape others = shape;
  others[axis] = 1;
  const int64_t stride = element_count(std::span(shape).subspan(axis + 1));
  Positions line(element_count(others) == 0 ? 0 : shape[axis]);
  for_each_index(others, [&](const Index& index) {
    const size_t first = position_in(shape, index);
    for (size_t i = 0; i < line.size(); ++i) line[i] = first + i * stride;
    visit(line);
  });
}

/// Calls `visit` with the positions of each set that a norm takes its statistics over. layer_norm
/// is group_norm with one group, on images of one pixel.
template <class Visitor>
void for_each_norm_set(const Step& step, const Shape& shape, const Visitor& visit) {
  const int64_t channels = shape.back();
  const int64_t pixels = step.op == Op::group_norm ? shape[2] : 1;
  const int64_t group_size = channels / step.num_groups;
  Positions set;
  for (int64_t image = 0, end = element_count(shape); image < end; image += pixels * channels) {
    for (int64_t first = 0; first < channels; first += group_size) {
      set.clear();
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (int64_t channel = first; channel < first + group_size; ++channel)
          set.push_back(image + pixel * channels + channel);
      }
      visit(set);
    }
  }
}

}  // namespace tilecheck::ref
