#pragma once

#include <string>

#include "properties/engine/model_calls.hpp"

/// What `check --from` says of a model's calls.
namespace tilecheck {

/// "31 right, 1 wrong; 2 break at a nearby call"
std::string model_tally(const CallReports& model);
/// "right", "not run" or "wrong: SIGNATURE"
std::string verdict_text(const CallReport& report);
/// "38, 4 refused"
std::string neighbours_text(const CallReport& report);

/// A line for each call, and then the calls that waste most.
std::string model_text(const CallReports& model);

}  // namespace tilecheck
