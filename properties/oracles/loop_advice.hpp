#pragma once

#include "case/kernel_run.hpp"
#include "ref/loop_interpreter.hpp"

/// What the dependences mean for the kernel's author.
namespace tilecheck {

/// Whether a carried dependence is more than an accumulation, and so keeps its loop from being
/// affine.
bool binds_iterations(const loops::Kernel& kernel, const loops::Dependence& dependence);

/// One finding for each loop that promises independent iterations and carries a dependence.
std::vector<Finding> broken_promises(const loops::Kernel& kernel,
                                     const loops::Dependences& dependences,
                                     const ref::KernelValues& expected);

/// The warnings: needlessly hoisted buffers, needlessly sequential loops, and spills.
std::vector<Finding> advice(const loops::Kernel& kernel, const loops::KernelRun& run);

}  // namespace tilecheck
