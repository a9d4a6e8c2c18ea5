#pragma once

#include "loops/cursor.hpp"

/// The engines' number formats and arithmetic.
namespace tilecheck::loops {

using Numbers = std::vector<double>;

/// Appends the elements at these byte offsets.
void decode(Type type, const std::byte* memory, const Row& row, Numbers& values);
/// Converts `row.count` values to the type, and stores them.
void encode(Type type, std::byte* memory, const Row& row, const double* values);

/// Works element by element, and leaves the result in the first argument. Nothing is rounded.
void apply(Function function, std::span<Numbers> arguments);
double apply(Function function, double a, double b);

/// `stationary` is K × M and `moving` K × N. The result is M × N.
Numbers multiply_transposed(const Numbers& stationary, const Numbers& moving, size_t depth);

}  // namespace tilecheck::loops
