#pragma once

#include <unordered_map>

#include "properties/oracles/judge.hpp"

namespace tilecheck {

struct Failure {
  Case test_case;
  Finding finding;

  /// False for the allocator's model, and for a crash of a fuzzer.
  bool has_case() const { return !test_case.steps.empty() || test_case.kernel; }
};

/// The result of each edit that is valid once repaired, and strictly simpler. Going from one to
/// the next therefore always ends.
std::vector<Case> simpler_cases(const Case& test_case);

/// The blamed step alone, on new inputs of the same types. Most bugs need no more, and on a slow
/// backend this one attempt saves many.
std::optional<Case> isolated(const Failure& failure);

/// Runs cases on a backend, each at most once. Different failures often shrink by way of the same
/// small cases.
class Attempts {
 public:
  struct Outcome {
    std::optional<Finding> finding;
    bool refused = false;
  };

  explicit Attempts(Backend& backend) : backend_(backend) {}

  const Outcome& run(const Case& test_case);

 private:
  Backend& backend_;
  std::unordered_map<size_t, Outcome> outcomes_;
};

/// Minimizes a failure, keeping its signature so that it does not drift to another bug. Only a
/// slow case runs into the time limit.
Failure shrink(Failure failure, Backend& backend, double seconds = 60);
Failure shrink(Failure failure, Attempts& attempts, double seconds);

}  // namespace tilecheck
