#pragma once

#include <span>

#include "case/case.hpp"

namespace tilecheck {

using InputTypes = std::span<const TensorType* const>;

/// Checks an `input` or a device op against its inputs and gives the type of its result.
/// `target` is the tensor that "into" names. Throws BrokenRule.
TensorType result_type(const Step& step, InputTypes inputs, const TensorType* target,
                       const Chip& chip);

/// The part of that which ignores dtypes and placement.
Shape result_shape(const Step& step, InputTypes inputs);

/// The first index that a slice takes along an axis, with Python's wrapping and clamping.
int64_t slice_bound(int64_t index, int64_t extent);

}  // namespace tilecheck
