#pragma once

#include <functional>

#include "case/case.hpp"
#include "properties/engine/scope.hpp"

/// The calls that a model would make at another batch size, length or grid. A `call` is a case of
/// some inputs and one device op.
namespace tilecheck {

struct NearbyCall {
  /// Such as "t0 [64, 128] to [65, 128]"
  std::string change;
  Case call;
};

/// Makes one change. Nothing if that leaves no valid call.
using Change = std::function<std::optional<NearbyCall>()>;

/// The nearest first.
std::vector<Change> changes_of(const Case& call, const Scope& scope);

bool is_small_enough(const Case& test_case, int64_t most_elements);
/// Halves long extents and keeps their remainders, until it is small enough or can be no smaller.
Case scaled_down(Case call, int64_t most_elements);

}  // namespace tilecheck
