#pragma once

#include <map>
#include <set>

#include "properties/nki/judge.hpp"
#include "properties/nki/pattern.hpp"

namespace tilecheck {

struct CallSearch;

struct CallSearchPlan {
  uint64_t seed = 0;
  int64_t cases = 0;
  double seconds = 0;
  double shrink_seconds = 60;
  /// Gets the seconds so far. The search ends if it returns false.
  std::function<bool(const CallSearch&, double seconds)> progress{};
};

/// Draws that were not checked, for one reason.
struct PassedOver {
  int64_t count = 0;
  /// By the kernel itself. The others need what tilecheck does not model, or are too large.
  bool is_rejected = false;
  /// Of the first.
  std::string reason{};
};

struct CallSearch {
  /// The smallest failing call, or else the first that passed, with its trace.
  Case test_case;
  Verdict verdict;
  /// The failing call as it was found.
  std::optional<Case> unshrunk{};
  /// Those that ran, without shrinking.
  int64_t cases = 0;
  int64_t unjudged = 0;
  /// By the line at which they stopped.
  std::map<std::string, PassedOver> passed_over{};
  /// The values of each variable in the cases that ran.
  std::map<std::string, std::set<int64_t>> reached{};
  /// The first of each kind on each line, in any case.
  std::vector<Finding> warnings{};
  double seconds = 0;
};

/// Runs calls until one fails, and shrinks that. Throws TraceStopped for what no draw can change.
CallSearch search_calls(const std::shared_ptr<const CallPattern>& pattern, Backend& backend,
                        const CallSearchPlan& plan);

/// Runs the one call of a pattern with no variables, under every timing. If it has a reference and
/// is small, exact and extreme values follow, unless `only_as_given`. Throws TraceStopped.
CallSearch check_call(const std::shared_ptr<const CallPattern>& pattern, Backend& backend,
                      uint64_t seed, bool only_as_given);

}  // namespace tilecheck
