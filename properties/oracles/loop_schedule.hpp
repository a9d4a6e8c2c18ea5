#pragma once

#include "ref/loop_accesses.hpp"

/// Holds the backend's analysis, schedule and semaphores to brute force.
namespace tilecheck {

/// The dependences and the on-chip demand.
std::optional<Finding> check_analysis(const loops::Kernel& kernel, const ref::Accesses& accesses,
                                      const loops::KernelRun& run);

/// Every instance is issued once. Given the accesses, also: no dependence is reversed, and none is
/// made up to reject a transform.
std::optional<Finding> check_schedule(const loops::Kernel& kernel,
                                      const std::optional<ref::Accesses>& accesses,
                                      const loops::KernelRun& run);

/// The lowering is not serial: work goes to its own engine, and waits only for an instruction that
/// touches the same bytes.
std::optional<Finding> check_waits(const loops::Kernel& kernel, const ref::Accesses& accesses,
                                   const loops::KernelRun& run);

std::vector<loops::Instance> issue_order(const loops::KernelRun& run);

/// The kernel with its buffers where the schedule declares them, if it has moved any.
std::optional<loops::Kernel> redeclared(const loops::Kernel& kernel, const loops::KernelRun& run);

}  // namespace tilecheck
