#pragma once

#include "case/kernel_run.hpp"
#include "faults/faults.hpp"

namespace tilecheck::loops {

/// Analyses, schedules, places, lowers and simulates a kernel that is valid and keeps in bounds.
KernelRun run(const Kernel& kernel, const KernelRequest& request, const Faults& faults);

}  // namespace tilecheck::loops
