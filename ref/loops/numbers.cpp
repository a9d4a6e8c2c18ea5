#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ref/loops/numbers.hpp"

namespace tilecheck::ref {
namespace {

double saturated(double value, double low, double high) {
  return std::isnan(value) ? 0 : std::fmin(std::fmax(std::rint(value), low), high) + 0.0;
}

/// An IEEE 754 format, or one like it whose only special value is the NaN with every bit set.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity = true;

  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  uint32_t infinity() const { return sign() - (1U << fraction_bits); }
  uint32_t nan() const {
    return has_infinity ? infinity() + (1U << (fraction_bits - 1)) : sign() - 1;
  }

  double value_of(uint32_t bits) const {
    const uint32_t size = bits % sign();
    if (has_infinity ? size > infinity() : size == nan()) return NAN;
    const int binade = std::max(static_cast<int>(size >> fraction_bits), 1) - 1;
    const double value = has_infinity && size == infinity()
                             ? INFINITY
                             : std::ldexp(size - (static_cast<uint32_t>(binade) << fraction_bits),
                                          binade + least_exponent() - fraction_bits);
    return size == bits ? value : -value;
  }

  /// Of the nearest value, by way of float32.
  uint32_t bits_of(double value) const {
    const double size = std::fabs(static_cast<float>(value));
    if (std::isnan(size)) return nan();
    double code = INFINITY;
    if (std::isfinite(size)) {
      const int exponent = std::max(size == 0 ? INT32_MIN : std::ilogb(size), least_exponent());
      code = std::rint(std::ldexp(size, fraction_bits - exponent)) +
             std::ldexp(exponent - least_exponent(), fraction_bits);
    }
    if (!has_infinity && code >= nan()) return nan();
    return static_cast<uint32_t>(has_infinity ? std::fmin(code, infinity()) : code) +
           (std::signbit(value) ? sign() : 0);
  }
};

FloatFormat float_format(loops::Type type) {
  using enum loops::Type;
  switch (type) {
    case bfloat16: return {8, 7};
    case float16: return {5, 10};
    case float8_e4m3: return {4, 3};
    case float8_e4m3fn: return {4, 3, false};
    case float8_e5m2: return {5, 2};
    default: return {8, 23};
  }
}

double rounded_to(FloatFormat format, double value) {
  return format.value_of(format.bits_of(value));
}

/// What the bitwise functions take a value as.
uint64_t word_of(double value) {
  if (!(std::fabs(value) < 0x1p62)) return 0;
  return (value < 0 ? -static_cast<uint64_t>(-value) : static_cast<uint64_t>(value)) % (1ULL << 32);
}

double bitwise_value(loops::Function function, uint64_t x, uint64_t y) {
  using enum loops::Function;
  const uint64_t places = std::min<uint64_t>(y, 32);
  switch (function) {
    case bitwise_and: return static_cast<double>(x & y);
    case bitwise_or: return static_cast<double>(x | y);
    case bitwise_xor: return static_cast<double>(x ^ y);
    case left_shift: return static_cast<double>((x << places) % (1ULL << 32));
    default: return static_cast<double>(x >> places);
  }
}

double python_modulo(double x, double y) {
  const double rest = std::fmod(x, y);
  return std::copysign(rest != 0 && std::signbit(rest) != std::signbit(y) ? rest + y : rest, y);
}

}  // namespace

double function_value(loops::Function function, double x, double y) {
  using enum loops::Function;
  constexpr double kPi = std::numbers::pi;
  switch (function) {
    case negative: return -x;
    case abs: return std::fabs(x);
    case sign: return x == 0 ? 0 : (std::isnan(x) ? x : std::copysign(1.0, x));
    case floor: return std::floor(x);
    case ceil: return std::ceil(x);
    case square: return x * x;
    case sqrt: return std::sqrt(x);
    case rsqrt: return 1 / std::sqrt(x);
    case reciprocal: return 1 / x;
    case exp: return std::exp(x);
    case log: return std::log(x);
    case sin: return std::sin(x);
    case cos: return std::cos(x);
    case tanh: return std::tanh(x);
    case erf: return std::erf(x);
    case relu: return x > 0 || std::isnan(x) ? x : 0;
    case sigmoid: return 1 / (std::exp(-x) + 1);
    case silu: return x / (std::exp(-x) + 1);
    case softplus: return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
    case gelu: return 0.5 * x * std::erfc(-x / std::sqrt(2.0));
    case arctan: return std::atan(x);
    case gelu_tanh:
      return 0.5 * x * (std::tanh(std::sqrt(2 / kPi) * (0.044715 * x * x * x + x)) + 1);
    case add: return x + y;
    case multiply: return x * y;
    case maximum: return std::isunordered(x, y) ? NAN : std::max(x, y);
    case minimum: return std::isunordered(x, y) ? NAN : std::min(x, y);
    case subtract: return x - y;
    case divide: return x / y;
    case power: return std::pow(x, y);
    case mod: return python_modulo(x, y);
    case equal: return static_cast<double>(x == y);
    case not_equal: return static_cast<double>(x != y);
    case less: return static_cast<double>(x < y);
    case less_equal: return static_cast<double>(x <= y);
    case greater: return static_cast<double>(x > y);
    case greater_equal: return static_cast<double>(x >= y);
    case logical_and: return static_cast<double>(x != 0 && y != 0);
    case logical_or: return static_cast<double>(x != 0 || y != 0);
    default: return bitwise_value(function, word_of(x), word_of(y));
  }
}

double stored_value(loops::Type type, double value) {
  using enum loops::Type;
  // A NaN from the data could look like the mark of an undefined value.
  const auto nearest = static_cast<float>(value);
  const float single = std::isnan(nearest) ? NAN : nearest;
  switch (type) {
    case float32: return single;
    case bfloat16: return static_cast<float>(Eigen::bfloat16(single));
    case float16: return std::isnan(single) ? single : static_cast<float>(Eigen::half(single));
    case tfloat32: return rounded_to({8, 10}, single);
    case float8_e4m3:
    case float8_e4m3fn:
    case float8_e5m2: return rounded_to(float_format(type), single);
    case int32: return saturated(value, INT32_MIN, INT32_MAX);
    case int16: return saturated(value, INT16_MIN, INT16_MAX);
    case int8: return saturated(value, INT8_MIN, INT8_MAX);
    case uint32: return saturated(value, 0, UINT32_MAX);
    case uint16: return saturated(value, 0, UINT16_MAX);
    default: return saturated(value, 0, UINT8_MAX);
  }
}

uint32_t bits_of(loops::Type type, double stored) {
  return is_integer(type) ? static_cast<uint32_t>(word_of(stored))
                          : float_format(type).bits_of(stored);
}

double value_of_bits(loops::Type type, uint32_t bits) {
  using enum loops::Type;
  switch (type) {
    case int32: return static_cast<int32_t>(bits);
    case int16: return static_cast<int16_t>(bits);
    case int8: return static_cast<int8_t>(bits);
    default: return is_integer(type) ? bits : float_format(type).value_of(bits);
  }
}

int64_t bytes_of(loops::Type type) {
  const std::string_view name = name_of(type);
  if (name.ends_with("32")) return 4;
  return name.ends_with("16") ? 2 : 1;
}

}  // namespace tilecheck::ref
