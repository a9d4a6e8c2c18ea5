#pragma once

#include <span>
#include <vector>

#include "case/case.hpp"
#include "core/host_tensor.hpp"

/// The reference interpreter: plain loops over logical tensors. It derives its own shapes and does
/// its own rounding, because a bug in code shared with the device would be invisible.
namespace tilecheck::ref {

/// The results that are right. docs/ops.md derives the bounds.
struct Expected {
  /// The float64 result, rounded to the dtype.
  HostTensor nearest;
  /// Per element, and already rounded. Empty where the result must be `nearest` bit for bit.
  std::vector<float> low{};
  std::vector<float> high{};
  /// Per element, where the op defines no result. Empty if there is none such.
  std::vector<bool> unconstrained{};

  /// As for a computed zero. Bounds allow that too.
  bool zero_has_either_sign = false;

  /// A NaN matches any NaN.
  bool accepts(size_t position, uint32_t word) const;
};

using Inputs = std::span<const HostTensor* const>;

/// The result of a device op, in `dtype`.
Expected evaluate(const Step& step, Inputs inputs, DType dtype);

/// What a tensor holds once these values are stored in it.
HostTensor stored(HostTensor values);

}  // namespace tilecheck::ref
