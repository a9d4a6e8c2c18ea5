#pragma once

#include "cli/arguments.hpp"
#include "cli/output/json_object.hpp"
#include "properties/shrink/trigger.hpp"

namespace tilecheck::cli {

JsonObject finding_json(const Finding& finding);
/// The same, with `conditions` if it has any.
JsonObject failure_json(const Failure& failure);
JsonObject needs_json(const Needs& needs);
std::string one_line_json(const Case& test_case);

/// "trigger: ...", or nothing if nothing is known.
std::string trigger_line(const Trigger& trigger, std::string_view indent);

/// What else it takes to see a failure: luck, earlier cases, or a reset of the device.
std::string conditions_text(const Failure& failure);

/// "step 1 (neg): ", or nothing.
std::string step_prefix(const Finding& finding, const Case& test_case);
/// The step at fault, the message and any conditions, indented.
std::string finding_text(const Finding& finding, const Case& test_case);

}  // namespace tilecheck::cli
