#pragma once

#include <set>
#include <string>

#include "properties/engine/shrink.hpp"
#include "properties/engine/world.hpp"

namespace tilecheck {

/// What matters to a failure. A trait that could not be varied alone is in neither part.
struct Trigger {
  Needs needs{};
  /// It failed with every value of these that was run.
  std::set<std::string> any{};
  /// The layout and buffers, where they could not be varied. Libraries have separate code for
  /// each, so a failure with another is taken for another bug. The finding's symptom is here too.
  Needs assumed{};

  Needs for_grouping() const {
    Needs all = needs;
    all.insert(assumed.begin(), assumed.end());
    return all;
  }
};

/// Varies one trait of a shrunk failure at a time, for at most about `seconds`.
Trigger find_trigger(const Failure& failure, Attempts& attempts, double seconds);

/// "needs result buffer dram, unaligned rows; whatever the dtype", or nothing.
std::string to_text(const Trigger& trigger);

}  // namespace tilecheck
