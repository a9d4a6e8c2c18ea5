#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "case/validate.hpp"

namespace tilecheck {

/// Makes a case simpler, and may leave it in need of repair.
using Edit = std::function<void(Case&)>;

template <class Change>
Edit on_steps(const Change& change) {
  return [change](Case& test_case) { std::ranges::for_each(test_case.steps, change); };
}

/// Every edit worth trying on this valid case, the boldest first.
std::vector<Edit> simplifying_edits(const Case& test_case);

/// Removes a step and all that cannot do without it.
void remove_step(Case& test_case, size_t index);

/// Changes an extent in every shape that has it, so that operands still match.
void replace_extent(Case& test_case, int64_t from, int64_t to);

}  // namespace tilecheck
