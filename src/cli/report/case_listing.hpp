#pragma once

#include "case/case.hpp"
#include "cli/report/html.hpp"

namespace tilecheck::cli {

/// The case as JSON with the step at fault marked, and a loop kernel as NKI too. A long one is cut
/// down to the lines around that step, and says so.
Html case_listing(const Case& test_case, std::optional<size_t> step);

}  // namespace tilecheck::cli
