#pragma once

#include <string>

#include "backend/capabilities.hpp"
#include "properties/engine/trigger.hpp"

namespace tilecheck {

/// A failure as Markdown, for a library's issue tracker. `pytest` is its exported test.
std::string bug_report(const Failure& failure, const Trigger& trigger, const Capabilities& backend,
                       const std::string& pytest);

}  // namespace tilecheck
