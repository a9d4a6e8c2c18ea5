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
};

/// `judge` for a case with a kernel. If `options` asks for any second run, the kernel is run again
/// under other seeds and with its affine loops shuffled.
Verdict judge_kernel(const Case& test_case, Backend& backend, const JudgeOptions& options);

/// Whether the kernel is at fault, and not what ran it.
bool blames_the_kernel(const Finding& finding);

}  // namespace tilecheck
