#pragma once

#include "core/arithmetic_kind.hpp"
#include "ref/reference.hpp"

namespace tilecheck::ref {

/// As the other `evaluate`, with the bounds of that arithmetic.
Expected evaluate(Arithmetic arithmetic, const Step& step, Inputs inputs, DType dtype);

/// What a tensor may hold once these values are uploaded to it.
Expected uploaded(Arithmetic arithmetic, HostTensor values);

/// A float result before it is rounded to its dtype, as float32.
HostTensor unrounded(const Step& step, Inputs inputs);

/// Whether the op calculates nothing.
bool moves_data(const Step& step);

/// For each element, the distance between the dtype's values there. A block float has that of the
/// largest in its group. It is NaN where an infinity may set it.
std::vector<double> spacings(const std::vector<double>& sizes, const HostTensor& like);

}  // namespace tilecheck::ref
