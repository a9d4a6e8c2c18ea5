#pragma once

#include "cli/output/json_object.hpp"
#include "cli/output/table.hpp"
#include "properties/campaign/campaign.hpp"

namespace tilecheck::cli {

/// A name and a text each: the mean case, and the shares of the rarer features.
std::vector<Row> coverage_figures(const CampaignTotals& totals);
/// The calls of each op by layout and placement, and then the figures.
std::string coverage_text(const CampaignTotals& totals);
JsonObject coverage_json(const CampaignTotals& totals);

}  // namespace tilecheck::cli
