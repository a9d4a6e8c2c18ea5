#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faults/faults.hpp"
#include "neuron/kernel/run.hpp"
#include "neuron/schedule/lowering.hpp"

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
std::string timeline(const LoopKernel& kernel, const std::vector<Instruction>& program,
                     const std::vector<Interval>& times, int32_t first, int32_t second);

/// Runs the streams side by side under the seed's timing, and gives `run` the values and any
/// finding. An instruction reads as it begins and writes as it ends. The run goes on after a
/// finding, so that the values show what the hardware would have made of it.
std::optional<Collision> simulate(const Placed& placed, const std::vector<Instruction>& program,
                                  uint64_t seed, KernelRun& run);

struct Collision;

/// Analyses, schedules, places, lowers and simulates a kernel that is valid and keeps in bounds.
/// `collision`, if given, is set when the engines find a race or an overlap.
KernelRun run(const LoopKernel& kernel, const KernelRequest& request, const Faults& faults,
              std::optional<Collision>* collision = nullptr);

}  // namespace tilecheck::loops
