#include <limits>
#include <numbers>

#include "core/error.hpp"
#include "core/vectorised.hpp"
#include "ref/bounds.hpp"
#include "ref/index.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {

double real_unary(Op op, double x) {
  switch (op) {
    case Op::relu: return x < 0 ? 0 : x;
    case Op::neg: return -x;
    case Op::abs: return std::abs(x);
    case Op::exp: return std::exp(x);
    case Op::log: return std::log(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::reciprocal: return 1 / x;
    case Op::sigmoid: return 1 / (1 + std::exp(-x));
    case Op::silu: return x / (1 + std::exp(-x));
    case Op::gelu: return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case Op::tanh: return std::tanh(x);
    case Op::softplus: return x > 40 ? x : std::log1p(std::exp(x));
    default: broken_invariant("every unary op has a reference", std::source_location::current());
  }
}

double turning_point(Op op, double low, double high) {
  const double dip = op == Op::silu ? -1.2784645427610738 : -0.7517915246935645;
  return std::min(std::max(op == Op::silu || op == Op::gelu ? dip : 0.0, low), high);
}

double real_binary(Op op, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::maximum: return std::max(a, b);
    default: return std::min(a, b);
  }
}

namespace {

/// How far a float32 routine may miss y = op(x).
double unary_error(Op op, double x, double y) {
  switch (op) {
    case Op::relu:
    case Op::neg:
    case Op::abs: return 0;
    case Op::sqrt:
    case Op::reciprocal: return 2 * kUnit * std::abs(y);
    // 1 + erf cancels for negative x, so the error goes with x and not with y.
    case Op::gelu: return 16 * kUnit * std::abs(x) + kSmallestNormal;
    // Its sigmoid may underflow first.
    case Op::silu: return 16 * kUnit * std::abs(y) + kSmallestNormal * (1 + std::abs(x));
    default: return 16 * kUnit * std::abs(y) + kSmallestNormal;
  }
}

/// Applies a function to both ends of an interval, and rounds to float32.
template <class Function>
Bounded through(const Bounded& x, const Function& function) {
  Bounded y = function(x.nearest);
  if (x.is_anything()) return Bounded::anything(y.nearest);
  for (const double end : {x.low, x.high}) {
    if (std::bit_cast<uint64_t>(end) == std::bit_cast<uint64_t>(x.nearest)) continue;
    const Bounded other = function(end);
    if (std::isnan(other.nearest) != std::isnan(y.nearest)) return Bounded::anything(y.nearest);
    y = {y.nearest, std::min(y.low, other.low), std::max(y.high, other.high)};
  }
  y = {static_cast<float>(y.nearest), static_cast<float>(y.low), static_cast<float>(y.high)};
  // A computed zero may have either sign.
  return y.low == 0 && y.high == 0 ? Bounded{y.nearest, -0.0, 0.0} : y;
}

Bounded bounded_unary(Op op, const Bounded& x) {
  const bool spans_zero =
      std::signbit(x.low) != std::signbit(x.high) || (x.low != x.high && x.low * x.high == 0);
  if (op == Op::reciprocal && spans_zero) return Bounded::anything(1 / x.nearest);
  const auto function = [op](double value) {
    const double result = real_unary(op, value);
    return Bounded::within(result, unary_error(op, value, result));
  };
  Bounded y = through(x, function);
  if (const double turn = turning_point(op, x.low, x.high); x.low < turn && turn < x.high)
    y.low = std::min<double>(y.low, static_cast<float>(function(turn).low));
  return y;
}

Bounded bounded_binary(Op op, const Bounded& a, double b) {
  // Zero times infinity, and zero over zero, lie between two ends that are both defined.
  const bool blows_up = (op == Op::multiply && std::isinf(b)) || (op == Op::divide && b == 0);
  if (blows_up && a.low < 0 && a.high > 0) return Bounded::anything(real_binary(op, a.nearest, b));
  return through(a, [op, b](double value) {
    const double result = real_binary(op, value, b);
    // Division may multiply by a reciprocal. The others are correctly rounded.
    return Bounded::within(result, op == Op::divide ? 4 * kUnit * std::abs(result) : 0);
  });
}

template <class Integer>
std::pair<int64_t, int64_t> range_of() {
  return {std::numeric_limits<Integer>::min(), int64_t{std::numeric_limits<Integer>::max()} + 1};
}

/// The least value, and one more than the greatest.
std::pair<int64_t, int64_t> range_of(DType dtype) {
  if (dtype == DType::uint8) return range_of<uint8_t>();
  if (dtype == DType::uint16) return range_of<uint16_t>();
  return dtype == DType::int32 ? range_of<int32_t>() : range_of<uint32_t>();
}

int64_t wrapped(uint64_t bits, DType dtype) {
  const auto [low, high] = range_of(dtype);
  // Every range is a power of two wide.
  return low + static_cast<int64_t>((bits - low) & static_cast<uint64_t>(high - low - 1));
}

int64_t integer_unary(Op op, int64_t x, DType dtype) {
  if (op == Op::relu) return x < 0 ? 0 : x;
  return wrapped(op == Op::neg ? -x : std::abs(x), dtype);
}

int64_t integer_binary(Op op, int64_t a, int64_t b, DType dtype) {
  switch (op) {
    case Op::add: return wrapped(static_cast<uint64_t>(a) + b, dtype);
    case Op::subtract: return wrapped(static_cast<uint64_t>(a) - b, dtype);
    case Op::multiply: return wrapped(static_cast<uint64_t>(a) * b, dtype);
    case Op::maximum: return wrapped(std::max(a, b), dtype);
    default: return wrapped(std::min(a, b), dtype);
  }
}

/// Without activations these are correctly rounded, so the bounds are the result itself.
template <Op kOp>
Expected correctly_rounded(HostTensor a, const HostTensor& b, DType dtype) {
  vectorised([words = std::span(a.words), others = b.words.data()] {
    for (size_t i = 0; i < words.size(); ++i)
      words[i] =
          as_word(static_cast<float>(real_binary(kOp, as_float(words[i]), as_float(others[i]))));
  });
  a.dtype = dtype;
  return {.nearest = stored(std::move(a)), .zero_has_either_sign = true};
}

Expected float_binary(const Step& step, HostTensor a, const HostTensor& b, DType dtype) {
  if (!step.input_a_activation && step.activations.empty() && !is_block_float(dtype)) {
    if (step.op == Op::add) return correctly_rounded<Op::add>(std::move(a), b, dtype);
    if (step.op == Op::subtract) return correctly_rounded<Op::subtract>(std::move(a), b, dtype);
    if (step.op == Op::multiply) return correctly_rounded<Op::multiply>(std::move(a), b, dtype);
  }
  BoundedTensor result(a.shape, dtype);
  for (size_t i = 0; i < a.words.size(); ++i) {
    Bounded value = Bounded::exact(a.value(i));
    if (step.input_a_activation) value = bounded_unary(*step.input_a_activation, value);
    value = bounded_binary(step.op, value, b.value(i));
    for (const Op activation : step.activations) value = bounded_unary(activation, value);
    result.set(i, value);
  }
  return std::move(result).finish();
}

}  // namespace

Expected typecast(const HostTensor& x, DType dtype) {
  Expected result{{x.shape, dtype, x.words}};
  for (size_t i = 0; i < x.words.size() && is_float(x.dtype) != is_float(dtype); ++i) {
    const double value = std::trunc(x.value(i));
    const auto [low, high] = range_of(dtype);
    if (is_float(dtype)) {
      result.nearest.words[i] = as_word(static_cast<float>(value));
    } else if (value >= static_cast<double>(low) && value < static_cast<double>(high)) {
      result.nearest.words[i] = static_cast<uint32_t>(static_cast<int64_t>(value));
    } else {
      result.leave_open(i);
    }
  }
  result.nearest = stored(std::move(result.nearest));
  return result;
}

Expected unary(Op op, const HostTensor& x) {
  if (is_float(x.dtype) && op != Op::neg && op != Op::abs) {
    BoundedTensor result(x.shape, x.dtype);
    for (size_t i = 0; i < x.words.size(); ++i)
      result.set(i, bounded_unary(op, Bounded::exact(x.value(i))));
    return std::move(result).finish();
  }
  HostTensor result = x;
  for (size_t i = 0; i < x.words.size(); ++i) {
    if (is_float(x.dtype)) {
      result.words[i] =
          as_word(op == Op::neg ? -as_float(x.words[i]) : std::abs(as_float(x.words[i])));
    } else {
      result.words[i] =
          static_cast<uint32_t>(integer_unary(op, static_cast<int64_t>(x.value(i)), x.dtype));
    }
  }
  return {stored(std::move(result))};
}

Expected binary(const Step& step, Inputs inputs, DType dtype) {
  const Shape shape = broadcast_shape(inputs[0]->shape, step.scalar ? Shape{} : inputs[1]->shape);
  HostTensor a = broadcast(*inputs[0], shape);
  const HostTensor b = step.scalar
                           ? HostTensor{shape, DType::float32,
                                        std::vector(a.words.size(), as_word(step.scalar->real))}
                           : broadcast(*inputs[1], shape);
  if (is_float(dtype)) return float_binary(step, std::move(a), b, dtype);
  for (size_t i = 0; i < a.words.size(); ++i) {
    auto value = static_cast<int64_t>(a.value(i));
    if (step.input_a_activation) value = integer_unary(*step.input_a_activation, value, a.dtype);
    value = integer_binary(step.op, value,
                           step.scalar ? step.scalar->whole() : static_cast<int64_t>(b.value(i)),
                           a.dtype);
    for (const Op activation : step.activations) value = integer_unary(activation, value, a.dtype);
    a.words[i] = static_cast<uint32_t>(wrapped(value, dtype));
  }
  a.dtype = dtype;
  return {std::move(a)};
}

Expected repeat_interleave_multiply(const HostTensor& a, const HostTensor& b, const Step& step) {
  const size_t axis = wrap_dim(step.dim, a.shape);
  const int64_t axis_in_b = std::ssize(b.shape) - static_cast<int64_t>(a.shape.size() - axis);
  Ints counts(b.shape.size(), 1);
  if (axis_in_b >= 0 && b.shape[axis_in_b] == step.repeats) counts[axis_in_b] = a.shape[axis];
  const HostTensor left = repeat_interleave(a, step.repeats, step.dim);
  const HostTensor right = repeat(b, counts);
  return binary({.op = Op::multiply}, std::array{&left, &right}, a.dtype);
}

}  // namespace tilecheck::ref
