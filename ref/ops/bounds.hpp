#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ref/ops/reference.hpp"

namespace tilecheck::ref {

/// Half a unit in the last place of a float32, relative to its value.
inline constexpr double kUnit = 0x1p-24;
inline constexpr double kSmallestNormal = FLT_MIN;

/// A float64 result, and the interval that float32 arithmetic may miss it by.
struct Bounded {
  double nearest;
  double low;
  double high;

  static Bounded exact(double value) { return {value, value, value}; }
  static Bounded within(double value, double error) {
    return std::isfinite(value) ? Bounded{value, value - error, value + error} : exact(value);
  }
  /// Where right implementations differ without bound, as when a partial sum overflows.
  static Bounded anything(double value) { return {value, -INFINITY, INFINITY}; }
  double size() const { return std::max(std::abs(low), std::abs(high)); }
  bool is_anything() const { return low == -INFINITY && high == INFINITY; }
};

/// Collects a float result, and rounds its bounds to the dtype.
class BoundedTensor {
 public:
  BoundedTensor(const Shape& shape, DType dtype);

  void set(size_t position, const Bounded& value) {
    expected_.nearest.words[position] = as_word(static_cast<float>(value.nearest));
    expected_.low[position] = static_cast<float>(value.low);
    expected_.high[position] = static_cast<float>(value.high);
    if (value.is_anything()) expected_.leave_open(position);
  }
  Expected finish() &&;

 private:
  void round_group(size_t first, size_t count);

  Expected expected_;
};

}  // namespace tilecheck::ref
