#pragma once

#include "cli/report/contents.hpp"
#include "cli/report/html.hpp"

namespace tilecheck::cli {

/// "3 findings", "No findings" or "No case could run"
std::string report_verdict(const ReportContents& contents);

/// The top of the page: the verdict, what was run, and whatever makes the verdict incomplete.
Html overview(const ReportContents& contents);

/// A row for each finding. The first `with_cards` link to their cards.
Html finding_index(const std::vector<ReportedFinding>& findings, size_t with_cards);

}  // namespace tilecheck::cli
