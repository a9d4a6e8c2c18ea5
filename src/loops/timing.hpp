#pragma once

#include "loops/lowering.hpp"

namespace tilecheck::loops {

/// In modelled microseconds.
struct Interval {
  double begin;
  double end;
};

/// When each instruction runs if nothing holds it up.
std::vector<Interval> modelled_times(const Placed& placed, const std::vector<Instruction>& program);

/// The same with slow streams and stalls that the seed chooses. Every wait is still kept.
std::vector<Interval> hostile_times(const Placed& placed, const std::vector<Instruction>& program,
                                    uint64_t seed);

ModelledTime totals(const std::vector<Instruction>& program, const std::vector<Interval>& times);

}  // namespace tilecheck::loops
