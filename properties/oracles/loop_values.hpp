#pragma once

#include "case/kernel_run.hpp"
#include "ref/loop_interpreter.hpp"

namespace tilecheck {

/// Outputs that are unwritten, or that unwritten memory reaches.
std::vector<Finding> undefined_outputs(const loops::Kernel& kernel,
                                       const ref::KernelValues& expected);

/// Bit for bit, with NaNs as one. If the schedule reorders accumulations, the reference follows its
/// order, so no tolerance is needed; `check_schedule` has made sure that it reorders nothing else.
std::optional<Finding> check_values(const loops::Kernel& kernel, const ref::KernelValues& expected,
                                    const loops::KernelRun& run);

/// "y[0, 1] is 3 in place of 2", for the first element that differs.
std::optional<std::string> first_difference(const loops::Kernel& kernel,
                                            const ref::KernelValues& expected,
                                            const ref::KernelValues& actual);

}  // namespace tilecheck
