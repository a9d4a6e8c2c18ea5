#pragma once

#include <functional>

#include "properties/engine/guide.hpp"
#include "properties/engine/property.hpp"

namespace tilecheck {

struct FuzzOptions {
  /// They run first. Those that do not suit the scope are passed over.
  std::vector<Case> seeds{};
  /// So many of the first are the user's own, whose neighbours get much of the time.
  size_t favoured_seeds = 0;
  /// Told of each case that is worth starting from next time. Calls come one at a time.
  std::function<void(const Case&)> keep{};
};

/// A guide that runs the drawn cases that would show most that is new, keeps those that did, and
/// changes those whose features are rare.
std::unique_ptr<Guide> make_fuzzer(const Scope& scope,
                                   const std::vector<const Property*>& properties,
                                   const FuzzOptions& options);

/// Runs them in order, and says of each whether it passes and shows nothing that earlier ones did
/// not.
std::vector<bool> which_add_nothing(const std::vector<Case>& cases, Backend& backend);

}  // namespace tilecheck
