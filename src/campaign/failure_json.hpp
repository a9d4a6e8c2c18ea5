#pragma once

#include <string>
#include <vector>

#include "case/json.hpp"
#include "properties/engine/totals.hpp"

namespace tilecheck {

// The parts that records and the output of --json have in common.

Json finding_json(const Finding& finding);
/// The same, with `conditions` if it has any.
Json failure_json(const Failure& failure);
/// What else it takes to see a failure: luck, earlier cases, or a reset of the device.
std::string conditions_text(const Failure& failure);

Json needs_json(const Needs& needs);
/// Each trait has a list of values, or one. They may be spelt in any way that a case may.
Needs read_needs(const JsonNode& node);

Json counts_json(const Counts& counts);
std::vector<const Refusals*> commonest_refusals(const CampaignTotals& totals);
Json refusals_json(const CampaignTotals& totals);

}  // namespace tilecheck
