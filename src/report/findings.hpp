#pragma once

#include <string>
#include <string_view>

#include "campaign/failure_json.hpp"
#include "report/junit.hpp"

namespace tilecheck {

/// "trigger: ...", or nothing if nothing is known.
std::string trigger_line(const Trigger& trigger, std::string_view indent);

/// "step 1 (neg): ", or nothing.
std::string step_prefix(const Finding& finding, const Case& test_case);
/// The step at fault, the message and any conditions, indented.
std::string finding_text(const Finding& finding, const Case& test_case);

JunitCase verdict_junit(const std::string& file, const Case& test_case, const Verdict& verdict,
                        bool strict);

}  // namespace tilecheck
