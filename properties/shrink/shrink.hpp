#pragma once

#include <unordered_map>

#include "properties/oracles/judge.hpp"
#include "properties/shrink/compile_costs.hpp"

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

/// The device op at `index` alone, on new inputs of the same types.
std::optional<Case> isolated_call(const Case& whole, size_t index);

/// Runs cases on a backend, each at most once. Different failures often shrink by way of the same
/// small cases.
class Attempts {
 public:
  struct Outcome {
    std::optional<Finding> finding;
    bool refused = false;
  };

  /// With `afresh`, each attempt gets a new process.
  Attempts(Backend& backend, CompileCosts& costs, bool afresh = false)
      : backend_(backend), costs_(costs), afresh_(afresh) {}

  /// `test_case` was made from `source`, which has run.
  const Outcome& run(const Case& test_case, const Case& source);
  /// Whether that would most likely compile a kernel.
  bool is_costly(const Case& test_case, const Case& source) const;
  const Capabilities& capabilities() const { return backend_.capabilities(); }

 private:
  Backend& backend_;
  CompileCosts& costs_;
  bool afresh_;
  std::unordered_map<size_t, Outcome> outcomes_;
};

/// Minimizes a failure, keeping its signature so that it does not drift to another bug. Only a
/// slow case runs into the time limit.
Failure shrink(Failure failure, Backend& backend, double seconds = 60);
Failure shrink(Failure failure, Attempts& attempts, double seconds);

}  // namespace tilecheck
