#pragma once

#include <cmath>
#include <functional>

#include "tensix/ops/block_program.hpp"

namespace tilecheck {

/// What a reduction's compute kernel gets for one output: the next few of its values.
struct Stretch {
  ConstLanes values;
  /// The output's lanes, which carry its state from one stretch to the next.
  Lanes state;
  int64_t sweep;
  /// Of this sweep.
  bool first;
  bool last;
  ConstLanes scalars;
};

struct SweepProgram {
  /// A bit for each axis that is reduced.
  unsigned axes = 0;
  /// How often those values are read from end to end.
  int64_t sweeps = 1;
  /// With more than one, the output is a row-major matrix with a row for each result.
  int64_t lanes_per_output = 1;
  std::function<void(const Stretch&)> accumulate{};
};

/// Reduces some dims of the first input in stretches of a fixed length, so that working memory is
/// bounded, and the order of additions is the same in every layout and placement.
BlockProgram sweep_along(const OpCall& call, SweepProgram sweep);

/// The float accumulators that reductions and normalisations share.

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

/// A NaN wins. With a `sign` of -1 it keeps the least.
inline void keep_largest(const Stretch& stretch, uint32_t& lane, float sign = 1) {
  float best = stretch.first ? -sign * INFINITY : as_float(lane);
  for (const uint32_t value : stretch.values) {
    if (const float x = as_float(value); sign * x > sign * best || std::isnan(x)) best = x;
  }
  lane = as_word(best);
}

}  // namespace tilecheck
