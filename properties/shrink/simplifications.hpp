#pragma once

#include <functional>
#include <optional>

#include "case/case.hpp"

namespace tilecheck {

/// The edits of one case, the boldest first. Most are never tried, so each is made only on demand.
struct Simplifications {
  size_t count;
  /// Nothing unless the edit leaves a case that is valid and strictly simpler.
  std::function<std::optional<Case>(size_t index)> make;
};

}  // namespace tilecheck
