#include <algorithm>
#include <limits>
#include <numbers>

#include "core/error.hpp"
#include "core/vectorised.hpp"
#include "ref/ops/meaning.hpp"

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
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Op::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Op::eq: return a == b ? 1 : 0;
    case Op::ne: return a != b ? 1 : 0;
    case Op::lt: return a < b ? 1 : 0;
    case Op::le: return a <= b ? 1 : 0;
    case Op::gt: return a > b ? 1 : 0;
    case Op::ge: return a >= b ? 1 : 0;
    default: broken_invariant("every binary op has a reference", std::source_location::current());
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
  if (dtype == DType::int8) return range_of<int8_t>();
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
    case Op::minimum: return wrapped(std::min(a, b), dtype);
    default:
      return static_cast<int64_t>(real_binary(op, static_cast<double>(a), static_cast<double>(b)));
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
  const Ints& before = step.list("input_a_activation");
  const Ints& after = step.list("activations");
  if (before.empty() && after.empty() && !is_block_float(dtype)) {
    if (step.op == Op::add) return correctly_rounded<Op::add>(std::move(a), b, dtype);
    if (step.op == Op::subtract) return correctly_rounded<Op::subtract>(std::move(a), b, dtype);
    if (step.op == Op::multiply) return correctly_rounded<Op::multiply>(std::move(a), b, dtype);
  }
  BoundedTensor result(a.shape, dtype);
  for (size_t i = 0; i < a.words.size(); ++i) {
    Bounded value = Bounded::exact(a.value(i));
    for (const int64_t op : before) value = bounded_unary(static_cast<Op>(op), value);
    value = bounded_binary(step.op, value, b.value(i));
    for (const int64_t op : after) value = bounded_unary(static_cast<Op>(op), value);
    result.set(i, value);
  }
  return std::move(result).finish();
}

Expected typecast(const Question& question) {
  const HostTensor& x = question.x();
  const DType dtype = question.dtype;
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

Expected unary(const Question& question) {
  const HostTensor& x = question.x();
  const Op op = question.step.op;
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

Expected binary(const Question& question) {
  const auto& [step, inputs, dtype, result] = question;
  const std::optional<Scalar> scalar = step.scalar("scalar");
  const Shape shape = broadcast_shape(inputs[0]->shape, scalar ? Shape{} : inputs[1]->shape);
  HostTensor a = broadcast(*inputs[0], shape);
  const HostTensor b =
      scalar ? HostTensor{shape, DType::float32, std::vector(a.words.size(), as_word(scalar->real))}
             : broadcast(*inputs[1], shape);
  if (is_float(dtype)) return float_binary(step, std::move(a), b, dtype);
  const Ints& before = step.list("input_a_activation");
  const Ints& after = step.list("activations");
  for (size_t i = 0; i < a.words.size(); ++i) {
    auto value = static_cast<int64_t>(a.value(i));
    for (const int64_t op : before) value = integer_unary(static_cast<Op>(op), value, a.dtype);
    value = integer_binary(step.op, value,
                           scalar ? scalar->whole() : static_cast<int64_t>(b.value(i)), a.dtype);
    for (const int64_t op : after) value = integer_unary(static_cast<Op>(op), value, a.dtype);
    a.words[i] = static_cast<uint32_t>(wrapped(value, dtype));
  }
  a.dtype = dtype;
  return {std::move(a)};
}

Expected repeat_interleave_multiply(const Question& question) {
  const HostTensor& a = question.x();
  const HostTensor& b = *question.inputs[1];
  const int64_t repeats = question.step.integer("repeats");
  const size_t axis = wrap_dim(question.step.integer("dim"), a.shape);
  const int64_t axis_in_b = std::ssize(b.shape) - static_cast<int64_t>(a.shape.size() - axis);
  Ints counts(b.shape.size(), 1);
  if (axis_in_b >= 0 && b.shape[axis_in_b] == repeats) counts[axis_in_b] = a.shape[axis];
  const HostTensor left = repeat_interleave(a, repeats, static_cast<int64_t>(axis));
  const HostTensor right = repeat(b, counts);
  return binary({{.op = Op::multiply}, std::array{&left, &right}, a.dtype});
}

Expected where(const Question& question) {
  Shape shape;
  for (const HostTensor* input : question.inputs) shape = broadcast_shape(shape, input->shape);
  size_t next = 1;
  const auto values = [&](const char* key) {
    const std::optional<Scalar> scalar = question.step.scalar(key);
    return broadcast(scalar ? HostTensor{{}, question.dtype, {word_of(*scalar, question.dtype)}}
                            : *question.inputs[next++],
                     shape);
  };
  HostTensor result = values("true_value");
  const HostTensor otherwise = values("false_value");
  const HostTensor condition = broadcast(question.x(), shape);
  for (size_t i = 0; i < result.words.size(); ++i) {
    if (condition.value(i) == 0) result.words[i] = otherwise.words[i];
  }
  result.dtype = question.dtype;
  return {stored(std::move(result))};
}

Estimate estimate_elementwise(const Accuracy& accuracy, const Question& question,
                              const Shape& shape) {
  return {.bounds = elementwise_bounds(accuracy, question, shape), .is_rounded = !accuracy.rough};
}

/// Not even an old release compares roughly.
Estimate estimate_comparison(const Accuracy& accuracy, const Question& question,
                             const Shape& shape) {
  return estimate_elementwise({.ulp = accuracy.ulp}, question, shape);
}

Estimate estimate_one_product(const Accuracy& accuracy, const Question& question,
                              const Shape& /*shape*/) {
  const HostTensor ideal = unrounded(question);
  return within(ideal, 3 * accuracy.ulp, ideal);
}

Movements carry_elementwise(const Question& centres, Inputs radii, const Expected& expected) {
  Movements movements;
  for (const Bounded& y : elementwise_bounds({}, centres, expected.nearest.shape, radii))
    movements.push_back(std::max(y.high - y.nearest, y.nearest - y.low));
  return movements;
}

Movements carry_where(const Question& centres, Inputs radii, const Expected& expected) {
  Step step = centres.step;
  for (const char* key : {"true_value", "false_value"}) {
    if (step.gives(key)) step.set(key, Scalar{});
  }
  std::vector<const HostTensor*> chosen(radii.begin(), radii.end());
  chosen[0] = centres.inputs[0];
  Movements movements = carry_alike({step, chosen, centres.dtype}, chosen, expected);
  const HostTensor doubt = broadcast(*radii[0], expected.nearest.shape);
  for (size_t i = 0; i < movements.size(); ++i) {
    if (doubt.value(i) > 0) movements[i] = INFINITY;
  }
  return movements;
}

/// A float may lose bits on its way to a register, and the conversion may round or truncate.
void loosen_float_to_integer(Arithmetic arithmetic, const HostTensor& x, Expected& expected) {
  for (size_t i = 0; i < x.words.size(); ++i) {
    const bool is_whole = x.value(i) == std::trunc(x.value(i));
    const bool is_sure = arithmetic == Arithmetic::tensix
                             ? is_whole || expected.nearest.dtype != DType::uint16
                             : is_whole && (x.words[i] & 0xffff) == 0;
    if (!is_sure) expected.leave_open(i);
  }
}

/// TT-NN clamps to these two dtypes, and wraps to the others.
void clamp_integers(const HostTensor& x, HostTensor& result) {
  if (result.dtype != DType::uint16 && result.dtype != DType::uint32) return;
  const double largest = result.dtype == DType::uint16 ? UINT16_MAX : UINT32_MAX;
  for (size_t i = 0; i < x.words.size(); ++i)
    result.words[i] = static_cast<uint32_t>(std::clamp(x.value(i), 0.0, largest));
}

void typecast_as_ttnn(Arithmetic arithmetic, const Question& question, Expected& expected) {
  if (is_float(question.dtype)) return;
  if (is_float(question.x().dtype))
    return loosen_float_to_integer(arithmetic, question.x(), expected);
  clamp_integers(question.x(), expected.nearest);
}

/// An integer result is converted as by `typecast`.
void binary_as_ttnn(Arithmetic /*arithmetic*/, const Question& question, Expected& expected) {
  if (is_float(question.dtype) || question.dtype == question.x().dtype) return;
  clamp_integers(binary({question.step, question.inputs, question.x().dtype}).nearest,
                 expected.nearest);
}

/// TT-NN defines `where` only for conditions of 0 and 1.
void open_odd_conditions(Arithmetic /*arithmetic*/, const Question& question, Expected& expected) {
  const HostTensor spread = broadcast(question.x(), expected.nearest.shape);
  for (size_t i = 0; i < spread.words.size(); ++i) {
    if (spread.value(i) != 0 && spread.value(i) != 1) expected.leave_open(i);
  }
}

}  // namespace

Meanings elementwise_meanings() {
  using enum Kind;
  return {{"typecast",
           {.kind = elementwise,
            .exact = typecast,
            .carry = carry_alike,
            .estimate = estimate_choice,
            .ttnn_rule = typecast_as_ttnn}},
          {"unary", {elementwise, unary, carry_elementwise, estimate_elementwise}},
          {"binary",
           {.kind = elementwise,
            .exact = binary,
            .carry = carry_elementwise,
            .estimate = estimate_elementwise,
            .ttnn_rule = binary_as_ttnn}},
          {"comparison", {elementwise, binary, carry_elementwise, estimate_comparison}},
          {"where",
           {.kind = elementwise,
            .exact = where,
            .carry = carry_where,
            .estimate = estimate_choice,
            .ttnn_rule = open_odd_conditions}},
          {"repeat_interleave_multiply",
           {mixes, repeat_interleave_multiply, carry_product, estimate_one_product}}};
}

}  // namespace tilecheck::ref
