#pragma once

#include "case/validate.hpp"
#include "cli/report/html.hpp"

namespace tilecheck::cli {

/// A figure for each tensor that a step uses or that lies in L1 as it runs: every core's or bank's
/// bytes, with the payload against each kind of padding. With no step, it is the last with a
/// result.
Html memory_figures(const Case& test_case, const Plan& plan, std::optional<size_t> step);

}  // namespace tilecheck::cli
