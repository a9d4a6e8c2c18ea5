#pragma once

#include "case/measurement.hpp"
#include "ref/ops/reference.hpp"

/// Bounds for an op that we have no formula for, from how its own reference behaves.
/// docs/declared-ops.md gives the method.
namespace tilecheck::ref {

/// The largest relative error of one rounding, in a call on these inputs.
double rounding_unit(Inputs inputs, Arithmetic arithmetic);

struct MeasuredCall {
  const Measurement& measurement;
  Inputs inputs;
  Arithmetic arithmetic;
  bool is_exact;
};

/// The right values for one result, which the op gave in `dtype`. Where that is an integer dtype
/// and the reference's values are floats, they are for the result as float32.
Expected expected_of(const MeasuredCall& call, size_t result, DType dtype);

}  // namespace tilecheck::ref
