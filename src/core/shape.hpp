#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tilecheck {

using Ints = std::vector<int64_t>;
using Shape = Ints;

/// Sizes saturate at this value instead of overflowing, and every limit lies far below it.
inline constexpr int64_t kSaturated = int64_t{1} << 61;

/// Both take values in [0, kSaturated].
constexpr int64_t saturating_add(int64_t a, int64_t b) {
  return a + b > kSaturated ? kSaturated : a + b;
}
constexpr int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kSaturated ? kSaturated : product;
}

constexpr int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count = saturating_multiply(count, extent);
  return count;
}

inline int64_t rank_of(const Shape& shape) { return static_cast<int64_t>(shape.size()); }

/// The extent `back` places from the end (1 is the last), and 1 beyond the rank.
inline int64_t extent_from_end(const Shape& shape, size_t back) {
  return back <= shape.size() ? shape[shape.size() - back] : 1;
}

/// Resolves a dim that is in range but may be negative. As in PyTorch, rank 0 counts as rank 1.
inline size_t axis_of(int64_t dim, const Shape& shape) {
  if (shape.empty()) return 0;
  return static_cast<size_t>(dim < 0 ? dim + rank_of(shape) : dim);
}

/// The coordinates of the element at a row-major position.
Ints coordinates_of(int64_t position, const Shape& shape);

/// "[1, 1, 2, 80]"
std::string to_text(std::span<const int64_t> values);

}  // namespace tilecheck
