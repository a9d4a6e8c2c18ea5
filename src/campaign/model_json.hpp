#pragma once

#include "case/json.hpp"
#include "properties/engine/model_calls.hpp"

namespace tilecheck {

/// As records and `check --json` have it.
Json model_json(const CallReports& model);
CallReports read_model(const JsonNode& node);

}  // namespace tilecheck
