#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ref/loops/interpreter.hpp"

namespace tilecheck::ref {
namespace {

double saturated(double value, double low, double high) {
  return std::isnan(value) ? 0 : std::fmin(std::fmax(std::rint(value), low), high) + 0.0;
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
    default: return static_cast<double>(x != 0 || y != 0);
  }
}

double stored_value(loops::Type type, double value) {
  using enum loops::Type;
  // A NaN from the data could look like the mark of an undefined value.
  const float single = std::isnan(value) ? NAN : static_cast<float>(value);
  switch (type) {
    case float32: return single;
    case bfloat16: return static_cast<float>(Eigen::bfloat16(single));
    case float16: return std::isnan(single) ? single : static_cast<float>(Eigen::half(single));
    case int32: return saturated(value, INT32_MIN, INT32_MAX);
    case int16: return saturated(value, INT16_MIN, INT16_MAX);
    case int8: return saturated(value, INT8_MIN, INT8_MAX);
    case uint32: return saturated(value, 0, UINT32_MAX);
    case uint16: return saturated(value, 0, UINT16_MAX);
    default: return saturated(value, 0, UINT8_MAX);
  }
}

}  // namespace tilecheck::ref
