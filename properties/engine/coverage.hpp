#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "backend/capabilities.hpp"
#include "case/kernel_lines.hpp"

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

/// What the generators have reached, counted over the cases that ran to their end.
struct Coverage {
  /// Layout, then buffer type, then memory layout.
  static constexpr size_t kPlacements = 4 * kMemoryLayoutNames.size();
  static size_t placement_of(const TensorType& type);
  /// "tile l1 height_sharded"
  static std::string placement_name(size_t placement);
  /// Whether the op and the backend take a first input that is placed so.
  static bool is_possible(Op op, size_t placement, const Capabilities& backend);

  int64_t cases = 0;
  int64_t input_elements = 0;
  int64_t ops = 0;
  int64_t programs = 0;
  int64_t cache_hits = 0;
  // Cases with at least one such tensor or step.
  int64_t sharded_over_cores = 0;
  int64_t padded_pages = 0;
  int64_t traced = 0;
  int64_t two_queues = 0;

  /// Calls, by the placement of the first input.
  std::map<Op, std::array<int64_t, kPlacements>> calls;
  /// The calls of each declared op that were judged, in any case.
  std::map<Op, int64_t> judged;
  int64_t calls_of(Op op, size_t placement) const {
    return calls.contains(op) ? calls.at(op).at(placement) : 0;
  }
  /// Inputs.
  std::array<int64_t, kDTypeNames.size()> dtypes{};
  std::array<int64_t, kArchNames.size()> archs{};
  /// Counted apart from all of the above.
  LoopCoverage kernels;
  /// Of a library's real kernels, where the backend runs them under a sanitizer.
  KernelCoverage kernel_lines;
  /// The pieces of its code that the backend says it ran.
  std::set<int64_t> edges;

  void add(const Coverage& other);
};

/// The plain counts, by the names that records give them.
inline constexpr auto kCoverageCounts =
    std::to_array<NamedCount<Coverage>>({{"cases", &Coverage::cases},
                                         {"input_elements", &Coverage::input_elements},
                                         {"ops", &Coverage::ops},
                                         {"programs", &Coverage::programs},
                                         {"cache_hits", &Coverage::cache_hits},
                                         {"sharded_over_cores", &Coverage::sharded_over_cores},
                                         {"padded_pages", &Coverage::padded_pages},
                                         {"traced", &Coverage::traced},
                                         {"two_queues", &Coverage::two_queues}});

}  // namespace tilecheck
