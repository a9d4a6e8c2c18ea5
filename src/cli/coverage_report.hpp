#pragma once

#include "cli/json_object.hpp"
#include "properties/campaign.hpp"

namespace tilecheck::cli {

/// Calls of each op by layout and placement, and the shares of the rarer features.
std::string coverage_text(const CampaignTotals& totals, const Scope& scope);
JsonObject coverage_json(const CampaignTotals& totals, const Scope& scope);

}  // namespace tilecheck::cli
