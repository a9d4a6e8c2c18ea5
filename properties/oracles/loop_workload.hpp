#pragma once

#include "case/kernel.hpp"

namespace tilecheck {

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

}  // namespace tilecheck
