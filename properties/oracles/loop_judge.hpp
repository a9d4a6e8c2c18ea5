#pragma once

#include "case/kernel_run.hpp"
#include "properties/oracles/judge.hpp"

namespace tilecheck {

/// All that is known of a loop kernel once it is judged.
struct KernelReport {
  std::vector<Finding> findings;
  std::vector<Finding> warnings;
  /// The backend's run under the case's own schedule, if it got that far.
  std::shared_ptr<const loops::KernelRun> run;
  /// With that one.
  int64_t runs = 0;
  /// Whether it was small enough to be checked against every access.
  bool brute_forced = false;
};

/// `judge` for a case with a kernel. If `options` asks for any second run, the kernel is run again
/// under other seeds and with its affine loops shuffled.
Verdict judge_kernel(const Case& test_case, Backend& backend, const JudgeOptions& options);

/// How much a run has to do. Every figure saturates.
struct KernelWorkload {
  int64_t instances = 0;
  int64_t largest_operand = 0;
  /// Of one trip through each buffer's scope, and of all trips.
  int64_t stored_elements = 0;
  int64_t declared_elements = 0;
  int64_t accessed_elements = 0;
  int64_t products = 0;

  bool suits_brute_force() const;
};
KernelWorkload workload_of(const loops::Kernel& kernel);

/// Whether the kernel is at fault, and not what ran it.
bool blames_the_kernel(const Finding& finding);

}  // namespace tilecheck
