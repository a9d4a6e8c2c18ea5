#pragma once

#include <algorithm>
#include <array>
#include <utility>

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

}  // namespace tilecheck::ref
