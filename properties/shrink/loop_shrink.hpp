#pragma once

#include "properties/shrink/shrink.hpp"

/// `simpler_cases` and `shrink` for a case with a kernel. The nest and its transforms shrink
/// together.
namespace tilecheck {

std::vector<Case> simpler_kernel_cases(const Case& test_case);
Failure shrink_kernel(Failure failure, Attempts& attempts, double seconds);

}  // namespace tilecheck
