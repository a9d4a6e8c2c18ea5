#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "case/accounts.hpp"
#include "case/chip.hpp"
#include "case/step.hpp"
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

/// Where a result holds positions of equal values, any of those will do, but each only once.
struct Ties {
  /// Positions along one line whose values are equal, in rising order.
  std::vector<std::vector<uint32_t>> groups{};
  /// For the elements that have a choice, their group.
  std::map<size_t, size_t> group_of{};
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
  Ties ties{};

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

/// One result of a call, as the reference is asked for it.
struct Question {
  const Step& step;
  Inputs inputs;
  DType dtype;
  /// Among the step's results.
  size_t result = 0;

  const HostTensor& x() const { return *inputs[0]; }
  Question with(Inputs others) const { return {step, others, dtype, result}; }
};

/// The right results of a built-in device op or a `read`, with the bounds of that arithmetic.
Expected evaluate(const Question& question, Arithmetic arithmetic = Arithmetic::float32);
/// A float result before it is rounded to its dtype, as float32.
HostTensor unrounded(const Question& question);
/// What a tensor may hold once these values are uploaded to it.
Expected uploaded(Arithmetic arithmetic, HostTensor values);
/// Whether each element of the result depends only on the inputs' elements at its place.
bool is_elementwise(const Step& step);

/// What is known of a tensor's values.
struct Belief {
  SharedTensor centre{};
  /// How far each may be from its centre, as float32. Null if they are known exactly.
  SharedTensor radius{};
};
/// Of a tensor that is right, but that was not read back, such as one that a trace frees again.
Belief belief_of(Expected expected);

/// What says which results are right: this folder for the built-in ops, and its author for any
/// other.
class Reference {
 public:
  virtual ~Reference() = default;
  /// With bounds that hold for any inputs within the beliefs.
  virtual Expected expect(const Step& step, std::span<const Belief> inputs, size_t result,
                          const TensorType& type, Arithmetic arithmetic) const = 0;
};
/// Throws HarnessError if any built-in op has no meaning here.
const Reference& built_in_reference();

/// What a tensor holds once these values are stored in it.
HostTensor stored(HostTensor values);

/// Sizes and places found by laying pages down one at a time, where the device uses formulas.

TensorSizes sizes_of(const TensorType& type, const Chip& chip);

/// The place of the element at a row-major position.
ElementPlace place_of(const TensorType& type, const Chip& chip, int64_t position);

}  // namespace tilecheck::ref
