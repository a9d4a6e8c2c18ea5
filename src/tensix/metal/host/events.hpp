#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "core/finding.hpp"

namespace tilecheck::metal {

nlohmann::json event_json(const Finding& finding);

/// Adds a line to the file in one write, as several processes may share it.
void add_event(const std::string& file, const nlohmann::json& event);

}  // namespace tilecheck::metal
