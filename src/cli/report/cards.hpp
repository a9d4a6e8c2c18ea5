#pragma once

#include "cli/report/contents.hpp"
#include "cli/report/html.hpp"

namespace tilecheck::cli {

/// What went wrong, how to replay it, and every figure that applies. Its id is "finding-NUMBER".
Html finding_card(const ReportedFinding& reported, size_t number);

/// Folded away: the case and its memory.
Html other_case_card(const OtherCase& other);

}  // namespace tilecheck::cli
