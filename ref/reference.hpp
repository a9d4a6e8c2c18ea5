#pragma once

#include <span>
#include <vector>

#include "case/case.hpp"
#include "core/host_tensor.hpp"

/// The reference interpreter: plain loops over logical tensors. It derives its own shapes and does
/// its own rounding, because a bug in code shared with the device would be invisible.
namespace tilecheck::ref {

/// A bound on a result's errors taken together. Rounding errors partly cancel, so it is far
/// tighter than what each element must be allowed.
struct Overall {
  /// Per element: the result before any rounding, the error that is typical at most, and the part
  /// of that which may have the same sign everywhere.
  std::vector<float> ideal{};
  std::vector<float> spread{};
  std::vector<float> bias{};
};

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

  /// Empty where each element's own bound says all.
  Overall overall{};

  bool is_open(size_t position) const { return !unconstrained.empty() && unconstrained[position]; }
  void leave_open(size_t position) {
    unconstrained.resize(nearest.words.size());
    unconstrained[position] = true;
  }
  /// A NaN matches any NaN.
  bool accepts(size_t position, uint32_t word) const;
  /// What is wrong with the errors of `got` as a whole, such as "their size is 5.2 times ...".
  std::optional<std::string> overall_objection(const HostTensor& got) const;
  /// About the root of the mean square error that `overall` allows.
  double allowed_rms_error() const;
  /// Why a comparison would say next to nothing, if it would.
  std::optional<std::string> lack_of_power() const;
};

using Inputs = std::span<const HostTensor* const>;

/// The result of a device op, in `dtype`.
Expected evaluate(const Step& step, Inputs inputs, DType dtype);

/// What a tensor holds once these values are stored in it.
HostTensor stored(HostTensor values);

}  // namespace tilecheck::ref
