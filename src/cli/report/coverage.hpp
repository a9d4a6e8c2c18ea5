#pragma once

#include "cli/report/html.hpp"
#include "properties/campaign/totals.hpp"

namespace tilecheck::cli {

/// The calls of each op by the placement of its first input, and what else the cases reached.
Html coverage_section(const CampaignTotals& totals);

}  // namespace tilecheck::cli
