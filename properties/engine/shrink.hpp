#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "properties/engine/guide.hpp"

namespace tilecheck {

/// The result of each edit that is valid once repaired, and strictly simpler. Going from one to
/// the next therefore always ends.
std::vector<Case> simpler_cases(const Case& test_case);

/// Runs cases on a backend, each at most once. Different failures often shrink by way of the same
/// small cases.
class Attempts {
 public:
  struct Outcome {
    std::optional<Finding> finding;
    bool refused = false;
  };

  /// With `afresh`, each attempt gets a new process.
  Attempts(Backend& backend, Guide& guide, bool afresh = false)
      : backend_(backend), guide_(guide), afresh_(afresh) {}

  /// `test_case` was made from `source`, which has run.
  const Outcome& run(const Case& test_case, const Case& source);
  /// Whether that would most likely compile a kernel.
  bool is_costly(const Case& test_case, const Case& source) const {
    return guide_.is_costly(source, test_case);
  }
  const Capabilities& capabilities() const { return backend_.capabilities(); }

 private:
  Backend& backend_;
  Guide& guide_;
  bool afresh_;
  std::unordered_map<size_t, Outcome> outcomes_;
};

/// Minimizes a failure, keeping its signature so that it does not drift to another bug. Only a
/// slow case runs into the time limit.
Failure shrink(Failure failure, Backend& backend, double seconds = 60);
Failure shrink(Failure failure, Attempts& attempts, double seconds);

}  // namespace tilecheck
