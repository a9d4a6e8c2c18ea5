#pragma once

#include <cstdint>

#include "case/whole_units.hpp"

namespace tilecheck {

/// The first address from `start` that is congruent to `other`. Alignments are powers of two.
constexpr int64_t congruent_address(int64_t start, int64_t other, int64_t alignment) {
  return start + ((other - start) & (alignment - 1));
}

struct Division {
  int64_t quotient;
  int64_t remainder;
};

/// For a divisor that serves many times. Below 2^32 it multiplies, which is exact there.
class Divisor {
 public:
  /// 0 counts as 1: an empty extent has nothing to divide.
  explicit constexpr Divisor(int64_t value = 1)
      : value_(value == 0 ? 1 : value), reciprocal_(UINT64_MAX / value_) {}

  constexpr Division divide(int64_t dividend) const {
    if ((dividend | value_) >> 32 != 0) [[unlikely]]
      return {dividend / value_, dividend % value_};
    const auto quotient =
        static_cast<int64_t>(__uint128_t{reciprocal_} * static_cast<uint64_t>(dividend + 1) >> 64);
    return {quotient, dividend - quotient * value_};
  }

 private:
  int64_t value_;
  uint64_t reciprocal_;
};

}  // namespace tilecheck
