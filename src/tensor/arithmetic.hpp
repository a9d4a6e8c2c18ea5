#pragma once

#include <cstdint>

namespace tilecheck {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }
constexpr int64_t round_down(int64_t value, int64_t unit) { return value / unit * unit; }

/// The first address from `start` that is congruent to `other`. Alignments are powers of two.
constexpr int64_t congruent_address(int64_t start, int64_t other, int64_t alignment) {
  return start + ((other - start) & (alignment - 1));
}

}  // namespace tilecheck
