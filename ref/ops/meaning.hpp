#pragma once

#include <vector>

#include "case/op_table.hpp"
#include "ref/ops/bounds.hpp"
#include "ref/ops/index.hpp"

/// How the files of ops tell the reference what their ops mean.
namespace tilecheck::ref {

/// Above this an intermediate may overflow, and a Tensix's infinities do not follow IEEE 754.
inline constexpr double kLargest = 0x1p120;
/// Denormals become zero there, in intermediates too.
inline constexpr double kSmallest = 0x1p-120;
inline bool is_ordinary(double value) { return std::abs(value) <= kLargest; }

/// Partial sums may pass through memory or between cores, and are rounded each time.
inline constexpr double kStages = 4;

/// The relative errors of one call. All zero means exact arithmetic. docs/accuracy.md gives each
/// figure's source.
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

/// How a Tensix adds an op's terms up.
struct Adder {
  /// The matrix unit multiplies them first.
  bool multiplies = false;
  /// It avoids the matrix unit, which cuts a float32's low bits.
  bool keeps_float32 = false;
  /// In bfloat16 the running sum is rounded after so many terms, or with 0 never.
  double terms_per_rounding = 0;
};
Accuracy accuracy_of(Arithmetic arithmetic, const Adder& adder, const Question& question);

using Bounds = std::vector<Bounded>;

/// Where a library's float result may lie before it is packed to its dtype.
struct Estimate {
  Bounds bounds{};
  Overall overall{};
  /// Nothing was rounded, so a value that the dtype holds must be kept.
  std::vector<bool> exact{};
  /// The bounds allow for the last rounding already, unless that is to a block float.
  bool is_rounded = false;

  void add(const Bounded& value, double spread, double bias, bool is_exact = false);
};

/// The results that an estimate allows once they are packed to the dtype, which may round either
/// way.
Expected packed(Expected exact, Estimate estimate);

/// How far each exact result moves, at most, when the inputs move within their radii.
using Movements = std::vector<double>;

enum class Kind : uint8_t {
  /// It calculates nothing.
  moves,
  elementwise,
  /// On a Tensix one infinity can spoil all of its results, as masks are applied by multiplying.
  mixes,
};

/// All that the reference knows of an op.
struct Meaning {
  Kind kind;
  /// The result, with the bounds of float32 arithmetic. docs/ops.md derives them.
  Expected (*exact)(const Question&);
  Movements (*carry)(const Question& centres, Inputs radii, const Expected&);
  /// For a float result on a Tensix. An op that moves has none.
  Estimate (*estimate)(const Accuracy&, const Question&, const Shape&) = nullptr;
  Adder adder{};
  /// For a sum, how many terms an element has.
  int64_t (*terms)(const Question&) = nullptr;
  /// Where TT-NN defines the op otherwise than PyTorch does.
  void (*ttnn_rule)(Arithmetic, const Question&, Expected&) = nullptr;
  /// What it means instead, in a step that gives a `mode`.
  const Meaning* other_mode = nullptr;
};
const Meaning& meaning_of(const Step& step);

/// Each file of ops lists its own.
using Meanings = OpTable<Meaning>::Rows;
Meanings movement_meanings();
Meanings elementwise_meanings();
Meanings sum_meanings();
Meanings selection_meanings();
Meanings norm_meanings();
Meaning matmul_meaning();
Meaning bilinear_meaning();

// What those files share.

HostTensor repeat(HostTensor x, const Ints& counts);
HostTensor repeat_interleave(const HostTensor& x, int64_t repeats, int64_t dim);
HostTensor broadcast(HostTensor x, const Shape& shape);
/// A word that the dtype still has to narrow.
inline uint32_t word_of(Scalar scalar, DType dtype) {
  return is_float(dtype) ? as_word(scalar.real) : static_cast<uint32_t>(scalar.whole());
}
/// NaN if the line has one.
double largest_of(const HostTensor& x, const Positions& line);

double real_unary(Op op, double x);
/// The point of [low, high] at which a unary op may have a minimum that neither end shows.
double turning_point(Op op, double low, double high);
double real_binary(Op op, double a, double b);
/// A unary, binary or comparison op on intervals. `radii`, if any, say how far each input may be
/// off.
Bounds elementwise_bounds(const Accuracy& accuracy, const Question& question, const Shape& shape,
                          Inputs radii = {});

/// A unit in the last place at this size, for a format whose unit at 1 is `ulp`.
double ulp_at(double size, double ulp);
/// For each element, the distance between the dtype's values there. A block float has that of the
/// largest in its group. It is NaN where an infinity may set it.
std::vector<double> spacings(const std::vector<double>& sizes, const HostTensor& like);
/// Any value, unless the interval and the error are ordinary.
Bounded widened(const Bounded& x, double error);
/// The ideal results, each off by at most `relative` times its entry in `sizes`.
Estimate within(const HostTensor& ideal, double relative, const HostTensor& sizes);
/// For the ops that only choose or convert values. One that bfloat16 lacks may lose its low bits.
Estimate estimate_choice(const Accuracy& accuracy, const Question& question, const Shape& shape);

/// What the error of one sum depends on.
struct Terms {
  double sum = 0;
  /// The sums of the terms' sizes and of their squares.
  double size = 0;
  double squares = 0;
  /// The largest size that the running sum reaches.
  double peak = 0;
  /// Those that are not zero.
  double count = 0;
};

/// How coarse some values are, which decides whether their sums are exact.
struct Grain {
  /// The largest power of two that divides every value.
  double step = INFINITY;
  /// The most significant bits that any value has.
  int bits = 0;
  void add(uint32_t word);
};
/// Whether every partial sum, in any order, is a bfloat16.
bool adds_exactly(const Terms& terms, const Grain& grain);
double roundings_of(const Accuracy& accuracy, double terms, double length);
void add_sum(Estimate& estimate, const Accuracy& accuracy, const Terms& terms, double length,
             double divisor, bool is_exact);

/// For an op that moves, chooses or averages values, and so does the same to their radii.
Movements carry_alike(const Question& centres, Inputs radii, const Expected& expected);
/// For a sum, whose own bound may rest on its terms being whole. It gets as much again for
/// rounding.
Movements carry_sum(const Question& centres, Inputs radii, const Expected& expected);
/// For a product of the first two inputs, plus any third.
Movements carry_product(const Question& centres, Inputs radii, const Expected& expected);

}  // namespace tilecheck::ref
