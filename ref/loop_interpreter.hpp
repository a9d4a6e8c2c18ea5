#pragma once

#include <map>

#include "ref/loop_numbers.hpp"
#include "ref/loop_points.hpp"

namespace tilecheck::ref {

/// Every instance as the kernel is written, or with the iterations of one loop backwards.
std::vector<loops::Instance> program_order(const loops::Kernel& kernel,
                                           loops::Id reversed = loops::kNone);

/// The elements of each argument.
using KernelValues = std::map<loops::Id, std::vector<double>>;

/// Runs every instance, one after another. Throws OutOfBounds.
KernelValues interpret(const loops::Kernel& kernel, const std::vector<loops::Instance>& order);

}  // namespace tilecheck::ref
