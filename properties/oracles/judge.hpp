#pragma once

#include <span>

#include "properties/oracles/twins.hpp"

namespace tilecheck {

struct JudgeOptions {
  std::span<const Twin> twins = kAllTwins;
  /// Keeps `Verdict::final_values`.
  bool keep_values = false;
};

struct KernelReport;

struct Verdict {
  /// The first wrong step's. What follows from it is not reported.
  std::optional<Finding> finding;
  std::optional<Refusal> refusal;
  std::vector<StepReport> steps;
  std::map<TensorId, SharedTensor> final_values;
  std::vector<CallOutcome> calls;
  /// For a loop kernel, which can have several findings.
  std::shared_ptr<const KernelReport> kernel;

  /// "pass", "fail", "refused", or "error" for a fault of the set-up
  std::string_view word() const;
  /// It passed, and no call went unjudged.
  bool proves_a_fix() const;
  /// One of kind `unjudged` for each step that has such a call.
  std::vector<Finding> warnings(const Case& test_case) const;
};

/// Runs a valid case on the backend and puts it to every oracle. An external backend first runs the
/// case's history, and repeats it all as often as the case says or until it fails.
Verdict judge(const Case& test_case, const Plan& plan, Backend& backend,
              const JudgeOptions& options = {});

}  // namespace tilecheck
