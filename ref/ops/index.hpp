#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "case/limits.hpp"
#include "case/step.hpp"
#include "core/shape.hpp"

namespace tilecheck::ref {

using Coordinates = std::array<int64_t, limits::kRank>;

/// Visits every index of the shape in row-major order.
template <class Visitor>
void for_each_index(const Shape& shape, const Visitor& visit) {
  Coordinates index{};
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(std::as_const(index));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

inline size_t position_in(const Shape& shape, const Coordinates& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return static_cast<size_t>(position);
}

/// The position in `shape` of what broadcasting puts at `index` of a result of rank `rank`.
inline size_t broadcast_position(const Shape& shape, const Coordinates& index, size_t rank) {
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
  for_each_index(others, [&](const Coordinates& index) {
    const size_t first = position_in(shape, index);
    for (size_t i = 0; i < line.size(); ++i) line[i] = first + i * stride;
    visit(line);
  });
}

/// Which axes a reduction is over: those of its `dim`, or all if it has none.
inline std::vector<bool> reduced_axes(const Step& step, const Shape& shape) {
  std::vector<bool> reduced(std::max<size_t>(shape.size(), 1), !step.gives("dim"));
  for (const int64_t dim : step.list("dim")) reduced[wrap_dim(dim, shape)] = true;
  return reduced;
}

inline Shape reduced_shape(const Step& step, const Shape& from) {
  const std::vector<bool> reduced = reduced_axes(step, from);
  Shape shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!reduced[i] || step.gives("keepdim")) shape.push_back(reduced[i] ? 1 : from[i]);
  }
  return shape;
}

/// Calls `visit` with the positions that go into each element of a reduction, in order.
template <class Visitor>
void for_each_reduced_set(const Step& step, const Shape& shape, const Visitor& visit) {
  const std::vector<bool> reduced = reduced_axes(step, shape);
  Shape inner = shape;
  Shape outer = shape;
  for (size_t i = 0; i < shape.size(); ++i) (reduced[i] ? outer : inner)[i] = 1;
  if (element_count(outer) == 0) return;
  Positions offsets;
  for_each_index(inner,
                 [&](const Coordinates& index) { offsets.push_back(position_in(shape, index)); });
  Positions set(offsets.size());
  for_each_index(outer, [&](const Coordinates& index) {
    const size_t first = position_in(shape, index);
    for (size_t i = 0; i < set.size(); ++i) set[i] = first + offsets[i];
    visit(set);
  });
}

}  // namespace tilecheck::ref
