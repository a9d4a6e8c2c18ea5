#pragma once

#include "faults/faults.hpp"
#include "loops/analysis.hpp"

namespace tilecheck::loops {

/// What the transforms decide: when each instance is issued, and how each buffer is kept.
struct Schedule {
  std::vector<Instance> order;
  /// For each buffer, the loop in which it is declared, and the addresses that it rotates through.
  std::vector<Id> scopes;
  std::vector<int64_t> copies;
  bool reorders_accumulations = false;
};

/// The kernel as it is written.
Schedule plain_schedule(const Kernel& kernel);

/// Applies the transforms that the analysis allows, and tells `run` of the others.
Schedule transformed(const Nest& nest, const Schedule& plain, const Analysis& analysis,
                     std::span<const Transform> transforms, const Faults& faults, KernelRun& run);

}  // namespace tilecheck::loops
