#pragma once

#include <vector>

#include "device/program.hpp"

namespace tilecheck {

/// Deals `units` of work to as many cores as can have one; the first cores take one more than the
/// rest. Each core's arguments are its first unit and its count. Our ops deal down the columns;
/// tests/golden holds both orders.
std::vector<CoreWork> split_work(int64_t units, Core grid, bool row_wise = false);

}  // namespace tilecheck
