#pragma once

#include <span>

#include "case/case.hpp"
#include "properties/generate/choices.hpp"

/// After an edit to a shape, a dtype or the chip, these change as little as they can of what
/// depends on it. The shrinker, the mutator and the generators share them.
namespace tilecheck {

/// Makes the placement valid for the type. A valid one stays as it is.
void refit_memory(TensorType& type, const Chip& chip);

/// Fits a device op's attributes and placement to its inputs. Gives the type of its result, or
/// nothing if the inputs themselves do not suit it.
std::optional<TensorType> repair_step(Step& step, std::span<const TensorType> inputs,
                                      const Chip& chip);

/// False if the case is still invalid.
bool repair(Case& test_case);

/// Changes one attribute a little. The step may need repair afterwards.
void vary_attributes(Choices& choices, Step& step, const TensorType& first);

}  // namespace tilecheck
