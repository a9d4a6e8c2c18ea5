#pragma once

#include "core/arithmetic_kind.hpp"
#include "ref/reference.hpp"

/// Bounds through results that nobody saw, such as those that a trace frees again.
namespace tilecheck::ref {

/// What is known of a tensor's values.
struct Belief {
  SharedTensor centre{};
  /// How far each may be from its centre, as float32. Null if they are known exactly.
  SharedTensor radius{};
};

/// Of a tensor that is right, but that was not read back.
Belief belief_of(Expected expected);

/// As `evaluate`, with bounds that hold for any inputs within the beliefs.
Expected evaluate_believed(Arithmetic arithmetic, const Step& step, std::span<const Belief> inputs,
                           DType dtype);

}  // namespace tilecheck::ref
