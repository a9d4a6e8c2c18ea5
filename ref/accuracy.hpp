#pragma once

#include "core/arithmetic_kind.hpp"
#include "ref/bounds.hpp"

/// How far a library may be off. docs/accuracy.md gives each figure's source.
namespace tilecheck::ref {

/// Above this an intermediate may overflow, and a Tensix's infinities do not follow IEEE 754.
inline constexpr double kLargest = 0x1p120;
/// Denormals become zero there, in intermediates too.
inline constexpr double kSmallest = 0x1p-120;

inline bool is_ordinary(double value) { return std::abs(value) <= kLargest; }

/// The relative errors of one call. All zero means exact arithmetic.
struct Accuracy {
  /// A unit in the last place of the registers that elementwise ops work in.
  double ulp = 0;
  /// Functions are rough tables and short polynomials.
  bool rough = false;

  /// Of an operand or an intermediate result in a sum or a norm.
  double stage = 0;
  /// Of each term as it enters a sum.
  double term = 0;
  /// Of the running sum, each time that it is rounded.
  double accumulator = 0;
  double terms_per_rounding = 1;
  /// Of softmax's exponential.
  double exponential = 0;
};

Accuracy accuracy_of(Arithmetic arithmetic, const Step& step, Inputs inputs, DType result);

/// A unit in the last place at this size, for a format whose unit at 1 is `ulp`.
double ulp_at(double size, double ulp);

using Bounds = std::vector<Bounded>;

struct Estimate {
  Bounds bounds{};
  Overall overall{};
  /// Nothing was rounded, so a value that the dtype holds must be kept.
  std::vector<bool> exact{};
  /// The bounds allow for the last rounding already, unless that is to a block float.
  bool is_rounded = false;

  void add(const Bounded& value, double spread, double bias, bool is_exact = false);
};

// intervals.cpp
/// Any value, unless the interval and the error are ordinary.
Bounded widened(const Bounded& x, double error);
/// A unary or binary op, with its activations. `radii`, if any, say how far each input may be off.
Bounds elementwise_bounds(const Accuracy& accuracy, const Step& step, Inputs inputs,
                          const Shape& shape, Inputs radii = {});

// estimates.cpp
/// For sum, mean and matmul.
Estimate estimate_sums(const Accuracy& accuracy, const Step& step, Inputs inputs);
Estimate estimate_softmax(const Accuracy& accuracy, const Step& step, const HostTensor& x);
Estimate estimate_norm(const Accuracy& accuracy, const Step& step, Inputs inputs);

}  // namespace tilecheck::ref
