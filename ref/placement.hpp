#pragma once

#include "case/chip.hpp"
#include "case/tensor_sizes.hpp"

/// Sizes and places found by laying pages down one at a time, where the device uses formulas.
namespace tilecheck::ref {

TensorSizes sizes_of(const TensorType& type, const Chip& chip);

/// The place of the element at a row-major position.
ElementPlace place_of(const TensorType& type, const Chip& chip, int64_t position);

}  // namespace tilecheck::ref
