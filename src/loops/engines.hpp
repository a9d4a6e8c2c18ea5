#pragma once

#include "loops/collision.hpp"

namespace tilecheck::loops {

/// Runs the streams side by side under the seed's timing, and gives `run` the values and any
/// finding. An instruction reads as it begins and writes as it ends. The run goes on after a
/// finding, so that the values show what the hardware would have made of it.
std::optional<Collision> simulate(const Placed& placed, const std::vector<Instruction>& program,
                                  uint64_t seed, KernelRun& run);

}  // namespace tilecheck::loops
