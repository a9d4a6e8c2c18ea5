#pragma once

#include <cmath>

#include "ops/sweep.hpp"

/// The float accumulators that reductions and normalisations share.
namespace tilecheck {

/// Adds `term(value)` over the stretch to a lane, which is rounded to float32 once per stretch.
template <class Term>
void add_up(const Stretch& stretch, uint32_t& lane, const Term& term) {
  double total = stretch.first ? 0 : as_float(lane);
  for (const uint32_t value : stretch.values) total += term(as_float(value));
  lane = as_word(static_cast<float>(total));
}

inline void keep_mean(const Stretch& stretch, uint32_t& lane, int64_t length) {
  add_up(stretch, lane, [](float x) { return x; });
  if (stretch.last) lane = as_word(as_float(lane) / static_cast<float>(length));
}

/// A NaN wins.
inline void keep_largest(const Stretch& stretch, uint32_t& lane) {
  float largest = stretch.first ? -INFINITY : as_float(lane);
  for (const uint32_t value : stretch.values) {
    if (const float x = as_float(value); x > largest || std::isnan(x)) largest = x;
  }
  lane = as_word(largest);
}

}  // namespace tilecheck
