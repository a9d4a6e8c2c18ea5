#pragma once

#include "loops/timing.hpp"

namespace tilecheck::loops {

/// Two instructions that met at one address, as positions in the program. In a race `second` should
/// have waited for `first`. In an overlap `first` wrote another tile over what `second` reads.
struct CollidingPair {
  int32_t first = 0;
  int32_t second = 0;
};

/// All that is needed to draw the engines around such a pair.
struct Collision {
  CollidingPair pair;
  Finding finding;
  uint64_t seed = 0;
  std::vector<Instruction> program;
  std::vector<Interval> times;
};

/// A few lines that show what the streams did around two instructions.
std::string timeline(const Kernel& kernel, const std::vector<Instruction>& program,
                     const std::vector<Interval>& times, int32_t first, int32_t second);

}  // namespace tilecheck::loops
