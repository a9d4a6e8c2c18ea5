// Elementwise ops on intervals, each stage adding its own error.

#include <algorithm>

#include "ref/ops/meaning.hpp"
#include "ref/ops/reference.hpp"

namespace tilecheck::ref {
namespace {

/// Where a release states no accuracy for its functions, we ask for four good bits.
constexpr double kRoughFunction = 0x1p-4;

Bounded hull(double nearest, std::initializer_list<double> others) {
  if (!is_ordinary(nearest) || !std::ranges::all_of(others, is_ordinary))
    return Bounded::anything(nearest);
  return {nearest, std::min(nearest, std::min(others)), std::max(nearest, std::max(others))};
}

/// An operand that the register cannot hold is rounded either way.
Bounded in_register(const Accuracy& accuracy, double value, double radius) {
  const double ulp = ulp_at(std::abs(value) + radius, accuracy.ulp);
  const bool fits = !accuracy.rough && radius == 0 && std::trunc(value / ulp) * ulp == value;
  const double error = radius + (fits ? 0 : ulp);
  if (error == 0 && (value == 0 || std::abs(value) > kSmallest)) return hull(value, {value});
  return widened(Bounded::exact(value), error);
}

double rough_error(Op op, const Bounded& y) {
  if (op == Op::exp || op == Op::sqrt || op == Op::reciprocal) return kRoughFunction * y.size();
  // It is three straight lines, and the first gives 0.906 at 1, for 0.762.
  if (op == Op::tanh) return 0.15;
  return kRoughFunction * std::max(y.size(), 1.0);
}

/// TT-NN's budgets count from the rounded result, which is half a unit more.
double budgeted_error(const Accuracy& accuracy, Op op, const Bounded& x, const Bounded& y) {
  const bool wide = accuracy.ulp < 0x1p-8;
  const double ulp = ulp_at(y.size(), accuracy.ulp);
  switch (op) {
    case Op::sigmoid:
    case Op::silu:
    case Op::tanh: return (wide ? 3.5 : 2.5) * ulp + (op == Op::silu ? 1e-36 : 0);
    case Op::gelu: return (wide ? 66382.5 : 2.5) * ulp + 5e-7;
    case Op::softplus:
      if (wide) return 2.5 * ulp + 1e-4;
      return 2.5 * ulp + (x.low <= -5 ? y.size() : 0);
    default: return 2.5 * ulp;
  }
}

Bounded apply(const Accuracy& accuracy, Op op, const Bounded& x) {
  const double nearest = real_unary(op, x.nearest);
  if (x.is_anything()) return Bounded::anything(nearest);
  const Bounded y = x.low == x.high
                        ? hull(nearest, {nearest})
                        : hull(nearest, {real_unary(op, x.low), real_unary(op, x.high),
                                         real_unary(op, turning_point(op, x.low, x.high))});
  if (op == Op::relu || op == Op::neg || op == Op::abs || accuracy.ulp == 0) return y;
  return widened(y, accuracy.rough ? rough_error(op, y) : budgeted_error(accuracy, op, x, y));
}

double binary_error(const Accuracy& accuracy, Op op, const Bounded& a, const Bounded& b,
                    const Bounded& y) {
  const bool adds = op == Op::add || op == Op::subtract;
  if (accuracy.rough) {
    if (adds) return accuracy.ulp * (a.size() + b.size());
    return (op == Op::divide ? kRoughFunction : accuracy.ulp) * y.size();
  }
  if (op == Op::maximum || op == Op::minimum) return 0;
  return (op == Op::divide ? 3.5 : 1.5) * ulp_at(y.size(), accuracy.ulp);
}

Bounded apply(const Accuracy& accuracy, Op op, const Bounded& a, const Bounded& b) {
  const double nearest = real_binary(op, a.nearest, b.nearest);
  if (a.is_anything() || b.is_anything() || (op == Op::divide && b.low <= 0 && b.high >= 0))
    return Bounded::anything(nearest);
  const Bounded y =
      hull(nearest, {real_binary(op, a.low, b.low), real_binary(op, a.low, b.high),
                     real_binary(op, a.high, b.low), real_binary(op, a.high, b.high)});
  return widened(y, binary_error(accuracy, op, a, b, y));
}

/// Open unless the operands' intervals settle it.
Bounded compare(Op op, const Bounded& a, const Bounded& b) {
  const double nearest = real_binary(op, a.nearest, b.nearest);
  const bool is_settled = a.high < b.low || b.high < a.low || (a.low == a.high && b.low == b.high);
  return is_settled ? Bounded::exact(nearest) : Bounded::anything(nearest);
}

/// An operand's activation is stored in the operand's dtype before the op takes it.
HostTensor repacking_errors(const Accuracy& accuracy, Op activation, const HostTensor& x) {
  std::vector<double> sizes(x.words.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = apply(accuracy, activation, in_register(accuracy, x.value(i), 0)).size();
  HostTensor errors{x.shape, DType::float32, {}};
  for (const double spacing : spacings(sizes, x))
    errors.words.push_back(as_word(static_cast<float>(spacing)));
  return errors;
}

}  // namespace

Bounds elementwise_bounds(const Accuracy& accuracy, const Question& question, const Shape& shape,
                          Inputs radii) {
  const Step& step = question.step;
  const Inputs inputs = question.inputs;
  std::vector<HostTensor> values;
  std::vector<HostTensor> doubts;
  for (const HostTensor* input : inputs) values.push_back(broadcast(*input, shape));
  for (const HostTensor* radius : radii) doubts.push_back(broadcast(*radius, shape));
  const auto operand = [&](size_t which, size_t i) {
    return in_register(accuracy, values[which].value(i),
                       doubts.empty() ? 0 : doubts[which].value(i));
  };
  const Ints& before = step.list("input_a_activation");
  const Ints& after = step.list("activations");
  const std::optional<Scalar> scalar = step.scalar("scalar");
  const bool compares = family_of(step.op) == "comparison";
  const bool repacks = !before.empty() && is_block_float(inputs[0]->dtype) && accuracy.ulp > 0;
  const HostTensor repacking =
      repacks ? broadcast(repacking_errors(accuracy, static_cast<Op>(before[0]), *inputs[0]), shape)
              : HostTensor{};
  Bounds bounds(element_count(shape));
  for (size_t i = 0; i < bounds.size(); ++i) {
    Bounded value = operand(0, i);
    for (const int64_t op : before) value = apply(accuracy, static_cast<Op>(op), value);
    if (repacks) value = widened(value, repacking.value(i));
    if (scalar || inputs.size() == 2) {
      const Bounded other = scalar ? in_register(accuracy, scalar->real, 0) : operand(1, i);
      value = compares ? compare(step.op, value, other) : apply(accuracy, step.op, value, other);
    } else {
      value = apply(accuracy, step.op, value);
    }
    for (const int64_t op : after) value = apply(accuracy, static_cast<Op>(op), value);
    bounds[i] = value;
  }
  return bounds;
}

}  // namespace tilecheck::ref
