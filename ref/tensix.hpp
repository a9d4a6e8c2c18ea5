#pragma once

#include "core/arithmetic_kind.hpp"
#include "ref/reference.hpp"

namespace tilecheck::ref {

/// As the other `evaluate`, with the bounds of that arithmetic.
Expected evaluate(Arithmetic arithmetic, const Step& step, Inputs inputs, DType dtype);

/// A float result before it is rounded to its dtype, as float32.
HostTensor unrounded(const Step& step, Inputs inputs);

}  // namespace tilecheck::ref
