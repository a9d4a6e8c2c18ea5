#pragma once

#include <array>
#include <map>
#include <string>

#include "properties/loop_coverage.hpp"
#include "properties/oracles/judge.hpp"

namespace tilecheck {

/// What the generators have reached, counted over the cases that ran to their end.
struct Coverage {
  /// Layout, then buffer type, then memory layout.
  static constexpr size_t kPlacements = 16;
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
  std::array<std::array<int64_t, kPlacements>, kOpCount> calls{};
  /// Inputs.
  std::array<int64_t, kDTypeNames.size()> dtypes{};
  std::array<int64_t, kArchNames.size()> archs{};
  /// Counted apart from all of the above.
  LoopCoverage kernels;

  void add(const Case& test_case, const Plan& plan, const Verdict& verdict);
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
