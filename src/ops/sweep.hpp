#pragma once

#include "ops/block_program.hpp"

namespace tilecheck {

/// What a reduction's compute kernel gets for one output: the next few values along the dim.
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
  size_t axis = 0;
  /// How often the dim is read from end to end.
  int64_t sweeps = 1;
  /// With more than one, the output is a row-major matrix with a row for each result.
  int64_t lanes_per_output = 1;
  std::function<void(const Stretch&)> accumulate{};
};

/// Reduces one dim of the first input in stretches of a fixed length, so that working memory is
/// bounded, and the order of additions is the same in every layout and placement.
BlockProgram sweep_along(const OpCall& call, SweepProgram sweep);

}  // namespace tilecheck
