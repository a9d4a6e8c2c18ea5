#pragma once

#include "properties/oracles/judge.hpp"

namespace tilecheck {

struct Failure {
  Case test_case;
  Finding finding;
};

/// The result of each edit that is valid once repaired, and strictly simpler. Going from one to
/// the next therefore always ends.
std::vector<Case> simpler_cases(const Case& test_case);

/// Minimizes a failure, keeping its signature so that it does not drift to another bug. Only a
/// slow case runs into the time limit.
Failure shrink(Failure failure, Backend& backend, double seconds = 60);

}  // namespace tilecheck
