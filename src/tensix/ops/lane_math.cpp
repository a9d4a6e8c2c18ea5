#include "tensix/ops/lane_math.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "core/host_tensor.hpp"
#include "core/vectorised.hpp"

namespace tilecheck {
namespace {

using In = std::span<const uint32_t>;
using Out = std::span<uint32_t>;

/// Lane operations for one transcendental function.
constexpr double kFunctionCost = 8;

int64_t as_integer(uint32_t lane, DType dtype) {
  return has_sign(dtype) ? int64_t{static_cast<int32_t>(lane)} : int64_t{lane};
}

/// Wraps a number to an integer dtype.
struct Wrapper {
  explicit Wrapper(DType dtype)
      : low(integer_range(dtype).low), mask(integer_range(dtype).high - low - 1) {}
  uint32_t operator()(uint32_t bits) const { return ((bits - low) & mask) + low; }

  uint32_t low;
  uint32_t mask;
};

template <class Function>
double each_lane(Out out, double cost, const Function& lane_at) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = lane_at(i);
  return cost * static_cast<double>(out.size());
}

float sigmoid(float x) {
  const float small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

double float_unary(Op op, In in, Out out) {
  const auto map = [&](double cost, auto function) {
    return each_lane(out, cost, [&](size_t i) { return as_word(function(as_float(in[i]))); });
  };
  switch (op) {
    case Op::relu: return map(1, [](float x) { return x < 0 ? 0.0F : x; });
    case Op::neg: return map(1, [](float x) { return -x; });
    case Op::abs: return map(1, [](float x) { return std::abs(x); });
    case Op::exp: return map(kFunctionCost, [](float x) { return std::exp(x); });
    case Op::log: return map(kFunctionCost, [](float x) { return std::log(x); });
    case Op::sqrt: return map(kFunctionCost, [](float x) { return std::sqrt(x); });
    case Op::reciprocal: return map(kFunctionCost, [](float x) { return 1 / x; });
    case Op::sigmoid: return map(kFunctionCost, sigmoid);
    case Op::silu: return map(kFunctionCost, [](float x) { return x * sigmoid(x); });
    case Op::gelu:
      return map(kFunctionCost,
                 [](float x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<float>); });
    case Op::tanh: return map(kFunctionCost, [](float x) { return std::tanh(x); });
    default:
      invariant(op == Op::softplus, "the op is unary");
      return map(kFunctionCost,
                 [](float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); });
  }
}

template <class Number>
bool holds(Op comparison, Number x, Number y) {
  switch (comparison) {
    case Op::eq: return x == y;
    case Op::ne: return x != y;
    case Op::lt: return x < y;
    case Op::le: return x <= y;
    case Op::gt: return x > y;
    case Op::ge: return x >= y;
    default: broken_invariant("every binary op has a case", std::source_location::current());
  }
}

template <class Second>
double float_binary(Op op, In a, const Second& b, Out out) {
  const auto map = [&](double cost, auto function) {
    return vectorised([=] {
      return each_lane(out, cost,
                       [=](size_t i) { return as_word(function(as_float(a[i]), b(i))); });
    });
  };
  switch (op) {
    case Op::add: return map(1, std::plus{});
    case Op::subtract: return map(1, std::minus{});
    case Op::multiply: return map(1, std::multiplies{});
    case Op::divide: return map(kFunctionCost, std::divides{});
    case Op::maximum:
      return map(1, [](float x, float y) { return x > y || std::isnan(x) ? x : y; });
    case Op::minimum:
      return map(1, [](float x, float y) { return x < y || std::isnan(x) ? x : y; });
    default:
      return each_lane(out, 1,
                       [&](size_t i) { return as_word(holds(op, as_float(a[i]), b(i)) ? 1 : 0); });
  }
}

template <class Second>
double integer_binary(Op op, DType dtype, In a, const Second& b, Out out) {
  const Wrapper wrapped(dtype);
  const auto map = [&](auto function) {
    return each_lane(out, 1,
                     [&](size_t i) { return wrapped(function(as_integer(a[i], dtype), b(i))); });
  };
  switch (op) {
    case Op::add: return map(std::plus<uint32_t>{});
    case Op::subtract: return map(std::minus<uint32_t>{});
    case Op::multiply: return map(std::multiplies<uint32_t>{});
    case Op::maximum: return map([](int64_t x, int64_t y) { return std::max(x, y); });
    case Op::minimum: return map([](int64_t x, int64_t y) { return std::min(x, y); });
    default: return map([op](int64_t x, int64_t y) { return holds(op, x, y); });
  }
}

}  // namespace

double apply_unary(Op op, DType dtype, In in, Out out) {
  if (is_float(dtype)) return float_unary(op, in, out);
  const Wrapper wrapped(dtype);
  return each_lane(out, 1, [&](size_t i) {
    const int64_t x = as_integer(in[i], dtype);
    if (op == Op::relu) return static_cast<uint32_t>(std::max<int64_t>(x, 0));
    return wrapped(op == Op::neg || x < 0 ? -x : x);
  });
}

double apply_binary(Op op, DType dtype, In a, In b, Out out) {
  if (is_float(dtype)) return float_binary(op, a, [b](size_t i) { return as_float(b[i]); }, out);
  return integer_binary(
      op, dtype, a, [b, dtype](size_t i) { return as_integer(b[i], dtype); }, out);
}

double apply_scalar(Op op, DType dtype, In a, In scalar, Out out) {
  if (is_float(dtype))
    return float_binary(op, a, [value = as_float(scalar[0])](size_t) { return value; }, out);
  const auto value = static_cast<int64_t>(uint64_t{scalar[1]} << 32 | scalar[0]);
  return integer_binary(op, dtype, a, [value](size_t) { return value; }, out);
}

double convert(DType from, DType to, In in, Out out) {
  // Within floats or within integers, the writer's packing does all that is needed.
  if (is_float(from) == is_float(to)) return each_lane(out, 1, [&](size_t i) { return in[i]; });
  if (is_float(to))
    return each_lane(
        out, 1, [&](size_t i) { return as_word(static_cast<float>(as_integer(in[i], from))); });
  const IntegerRange range = integer_range(to);
  return each_lane(out, 1, [&](size_t i) {
    const double x = std::isnan(as_float(in[i])) ? 0 : as_float(in[i]);
    return static_cast<uint32_t>(
        static_cast<int64_t>(std::clamp<double>(x, range.low, range.high - 1)));
  });
}

uint32_t scalar_lane(Scalar scalar, DType dtype) {
  return is_float(dtype) ? as_word(scalar.real) : static_cast<uint32_t>(scalar.whole());
}

std::vector<uint32_t> scalar_args(Scalar scalar, DType dtype) {
  return {scalar_lane(scalar, dtype),
          is_float(dtype) ? 0 : static_cast<uint32_t>(scalar.whole() >> 32)};
}

}  // namespace tilecheck
