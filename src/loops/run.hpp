#pragma once

#include "case/kernel_run.hpp"
#include "faults/faults.hpp"

namespace tilecheck::loops {

struct Collision;

/// Analyses, schedules, places, lowers and simulates a kernel that is valid and keeps in bounds.
/// `collision`, if given, is set when the engines find a race or an overlap.
KernelRun run(const Kernel& kernel, const KernelRequest& request, const Faults& faults,
              std::optional<Collision>* collision = nullptr);

}  // namespace tilecheck::loops
