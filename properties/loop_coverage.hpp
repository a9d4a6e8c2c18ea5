#pragma once

#include <map>

#include "properties/oracles/judge.hpp"

namespace tilecheck {

/// What the generated loop kernels have reached.
struct LoopCoverage {
  int64_t cases = 0;
  int64_t instructions = 0;
  // Cases in which a loop carries a dependence that binds its iterations; the schedule changes the
  // order of the instances or the scope of a buffer; one or the other; DMA overlaps an engine.
  int64_t carrying = 0;
  int64_t rescheduled = 0;
  int64_t either = 0;
  int64_t overlapping = 0;
  /// Transforms, by name.
  std::map<std::string_view, int64_t> accepted;
  std::map<std::string_view, int64_t> rejected;

  void add(const loops::Kernel& kernel, const Verdict& verdict);
  void add(const LoopCoverage& other);
};

template <class Owner>
struct NamedCount {
  std::string_view name;
  int64_t Owner::* member;
};

/// The plain counts, by the names that records give them.
inline constexpr auto kLoopCoverageCounts =
    std::to_array<NamedCount<LoopCoverage>>({{"cases", &LoopCoverage::cases},
                                             {"instructions", &LoopCoverage::instructions},
                                             {"carrying", &LoopCoverage::carrying},
                                             {"rescheduled", &LoopCoverage::rescheduled},
                                             {"either", &LoopCoverage::either},
                                             {"overlapping", &LoopCoverage::overlapping}});

}  // namespace tilecheck
