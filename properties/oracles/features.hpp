#pragma once

#include "properties/oracles/judge.hpp"

namespace tilecheck {

/// A hash for each op's path, placements, alignment remainder and cache hit. Ops share their
/// kernels, so code coverage alone cannot tell a new combination from an old one.
std::vector<uint64_t> features_of(const Case& test_case, const Plan& plan, const Verdict& verdict);

}  // namespace tilecheck
