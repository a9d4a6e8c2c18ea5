#pragma once

#include "case/validate.hpp"

namespace tilecheck {

/// How much a run has to do.
struct Workload {
  int64_t steps = 0;
  int64_t elements = 0;
  /// Elements with their tile and shard padding.
  int64_t stored_elements = 0;
  /// Multiplications of matmuls.
  int64_t products = 0;
};
Workload workload_of(const Case& test_case, const Plan& plan);

}  // namespace tilecheck
