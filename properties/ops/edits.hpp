#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "case/case.hpp"
#include "case/signature.hpp"

namespace tilecheck {

/// Changes a case, and may leave it in need of repair.
using Edit = std::function<void(OpCase&)>;

template <class Change>
Edit on_steps(const Change& change) {
  return [change](OpCase& test_case) { std::ranges::for_each(test_case.steps, change); };
}

/// Every edit that may make the case simpler, the boldest first.
std::vector<Edit> simplifying_edits(const Case& test_case, bool may_change_device);

/// Compared from the front.
using Complexity = std::array<double, 5>;
Complexity complexity_of(const Case& test_case);

/// Removes a step and all that cannot do without it.
void remove_step(OpCase& test_case, size_t index);
/// Changes an extent in every shape that has it, so that operands still match.
void replace_extent(OpCase& test_case, int64_t from, int64_t to);
/// The device op at `index` alone, on new inputs of the same types.
std::optional<Case> isolated_call(const Case& whole, size_t index);

// After an edit to a shape, a dtype or the chip, these change as little as they can of what depends
// on it. The shrinker, the mutator and the generators share them.

/// Makes the placement valid for the type. A valid one stays as it is.
void refit_memory(TensorType& type, const Chip& chip);
/// Makes the data of an input valid as indices below `limit`.
void fit_indices(Data& data, const TensorType& type, int64_t limit);
/// Fits a device op's attributes, placement and names to its inputs. Gives the types of its
/// results, or none if the inputs themselves do not suit it.
std::vector<TensorType> repair_step(Step& step, InputTypes inputs, const Chip& chip);
/// Nothing if the case is still invalid.
std::optional<Case> repaired(OpCase test_case);

}  // namespace tilecheck
