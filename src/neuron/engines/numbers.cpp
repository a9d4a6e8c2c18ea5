#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "neuron/engines/datapath.hpp"

namespace tilecheck::loops {
namespace {

struct Float32 {
  using Bits = float;
  static double widen(float bits) { return bits; }
  static float narrow(double value) { return static_cast<float>(value); }
};

struct Bfloat16 {
  using Bits = uint16_t;
  static double widen(uint16_t bits) { return as_float(uint32_t{bits} << 16); }
  static uint16_t narrow(double value) {
    const uint32_t word = as_word(static_cast<float>(value));
    return std::isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
};

struct Float16 {
  using Bits = uint16_t;
  static constexpr uint32_t kInfinity = 0x7c00;
  /// Between the exponent biases of the two formats.
  static constexpr uint32_t kRebias = (127U - 15U) << 23;

  static double widen(uint16_t bits) {
    const uint32_t size = bits & 0x7fffU;
    double value = size < 0x400 ? size * 0x1p-24 : as_float((size << 13) + kRebias);
    if (size >= kInfinity) value = size == kInfinity ? INFINITY : NAN;
    return size == bits ? value : -value;
  }
  static uint16_t narrow(double value) {
    if (std::isnan(value)) return kInfinity | 0x200;
    const float size = std::abs(static_cast<float>(value));
    const uint32_t word = as_word(size) - kRebias;
    const uint32_t bits = size < 0x1p-14F ? static_cast<uint32_t>(std::nearbyint(size * 0x1p24F))
                                          : (word + 0xfff + (word >> 13 & 1)) >> 13;
    return std::min(bits, kInfinity) | (std::signbit(value) ? 0x8000U : 0U);
  }
};

template <class Integer>
struct Whole {
  using Bits = Integer;
  static double widen(Integer bits) { return bits; }
  static Integer narrow(double value) {
    using Limits = std::numeric_limits<Integer>;
    if (std::isnan(value)) return 0;
    return static_cast<Integer>(
        std::clamp<double>(std::nearbyint(value), Limits::min(), Limits::max()));
  }
};

template <class Visitor>
void with_format(Type type, const Visitor& visit) {
  switch (type) {
    case Type::float32: return visit(Float32{});
    case Type::bfloat16: return visit(Bfloat16{});
    case Type::float16: return visit(Float16{});
    case Type::int32: return visit(Whole<int32_t>{});
    case Type::int16: return visit(Whole<int16_t>{});
    case Type::int8: return visit(Whole<int8_t>{});
    case Type::uint32: return visit(Whole<uint32_t>{});
    case Type::uint16: return visit(Whole<uint16_t>{});
    case Type::uint8: return visit(Whole<uint8_t>{});
  }
}

double truth(bool holds) { return holds ? 1 : 0; }

double apply(Function function, double x) {
  switch (function) {
    case Function::negative: return -x;
    case Function::abs: return std::abs(x);
    case Function::sign: return std::isnan(x) ? x : truth(x > 0) - truth(x < 0);
    case Function::floor: return std::floor(x);
    case Function::ceil: return std::ceil(x);
    case Function::square: return x * x;
    case Function::sqrt: return std::sqrt(x);
    case Function::rsqrt: return 1 / std::sqrt(x);
    case Function::reciprocal: return 1 / x;
    case Function::exp: return std::exp(x);
    case Function::log: return std::log(x);
    case Function::sin: return std::sin(x);
    case Function::cos: return std::cos(x);
    case Function::tanh: return std::tanh(x);
    case Function::erf: return std::erf(x);
    case Function::relu: return x <= 0 ? 0 : x;
    case Function::sigmoid: return 1 / (1 + std::exp(-x));
    case Function::silu: return x / (1 + std::exp(-x));
    case Function::softplus: return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
    case Function::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    default:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
}

double floored_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(0.0, b);
  return (remainder < 0) == (b < 0) ? remainder : remainder + b;
}

/// Adds `Count` more products to each sum, in order.
template <size_t Count>
void add_products(float* sums, const double* stationary, size_t rows, const float* moving,
                  size_t columns) {
  std::array<float, Count> weights{};
  for (size_t k = 0; k < Count; ++k) weights[k] = static_cast<float>(stationary[k * rows]);
  for (size_t n = 0; n < columns; ++n) {
    float sum = sums[n];
    for (size_t k = 0; k < Count; ++k) sum += weights[k] * moving[k * columns + n];
    sums[n] = sum;
  }
}

}  // namespace

void decode(Type type, const std::byte* memory, const Progression& row, Numbers& values) {
  values.resize(values.size() + row.count);
  double* to = values.data() + values.size() - row.count;
  with_format(type, [=]<class Format>(Format) {
    typename Format::Bits bits;
    for (int64_t i = 0; i < row.count; ++i) {
      std::memcpy(&bits, memory + row.first + i * row.stride, sizeof bits);
      to[i] = Format::widen(bits);
    }
  });
}

void encode(Type type, std::byte* memory, const Progression& row, const double* values) {
  with_format(type, [=]<class Format>(Format) {
    for (int64_t i = 0; i < row.count; ++i) {
      const typename Format::Bits bits = Format::narrow(values[i]);
      std::memcpy(memory + row.first + i * row.stride, &bits, sizeof bits);
    }
  });
}

double apply(Function function, double a, double b) {
  switch (function) {
    case Function::add: return a + b;
    case Function::multiply: return a * b;
    case Function::maximum: return a >= b || std::isnan(a) ? a : b;
    case Function::minimum: return a <= b || std::isnan(a) ? a : b;
    case Function::subtract: return a - b;
    case Function::divide: return a / b;
    case Function::power: return std::pow(a, b);
    case Function::mod: return floored_remainder(a, b);
    case Function::equal: return truth(a == b);
    case Function::not_equal: return truth(a != b);
    case Function::less: return truth(a < b);
    case Function::less_equal: return truth(a <= b);
    case Function::greater: return truth(a > b);
    case Function::greater_equal: return truth(a >= b);
    case Function::logical_and: return truth(a != 0 && b != 0);
    default: return truth(a != 0 || b != 0);
  }
}

void apply(Function function, std::span<Numbers> arguments) {
  Numbers& x = arguments[0];
  if (arguments.size() == 1) {
    for (double& value : x) value = apply(function, value);
  } else if (function == Function::where) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = arguments[x[i] != 0 ? 1 : 2][i];
  } else if (function == Function::add) {
    // By far the commonest, as every accumulating matmul ends in it.
    std::ranges::transform(x, arguments[1], x.begin(), std::plus{});
  } else {
    for (size_t i = 0; i < x.size(); ++i) x[i] = apply(function, x[i], arguments[1][i]);
  }
}

Numbers multiply_transposed(const Numbers& stationary, const Numbers& moving, size_t depth) {
  constexpr size_t kAtOnce = 4;
  const size_t rows = stationary.size() / depth;
  const size_t columns = moving.size() / depth;
  const std::vector<float> narrow(moving.begin(), moving.end());
  std::vector<float> sums(rows * columns);
  for (size_t k = 0; k < depth;) {
    const bool several = k + kAtOnce <= depth;
    for (size_t m = 0; m < rows; ++m) {
      (several ? add_products<kAtOnce> : add_products<1>)(&sums[m * columns],
                                                          &stationary[k * rows + m], rows,
                                                          &narrow[k * columns], columns);
    }
    k += several ? kAtOnce : 1;
  }
  return {sums.begin(), sums.end()};
}

}  // namespace tilecheck::loops
