#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "core/vectorised.hpp"
#include "neuron/engines/datapath.hpp"

namespace tilecheck::loops {
namespace {

struct Float32 {
  using Bits = float;
  static double widen(float bits) { return bits; }
  static float narrow(double value) {
    const auto nearest = static_cast<float>(value);
    return std::isnan(nearest) ? NAN : nearest;
  }
};

struct Tfloat32 {
  using Bits = uint32_t;
  static double widen(uint32_t bits) { return as_float(bits); }
  static uint32_t narrow(double value) {
    const uint32_t word = as_word(Float32::narrow(value));
    return (word + 0xfff + (word >> 13 & 1)) & ~0x1fffU;
  }
};

/// `Top` is the first code that is no finite number. A format with no infinity has a NaN there.
template <int FractionBits, uint32_t Top, bool HasInfinity>
struct Float8 {
  using Bits = uint8_t;
  static constexpr int kBias = (1 << (6 - FractionBits)) - 1;
  static constexpr uint32_t kRebias = (127U - kBias) << 23;
  static constexpr int kDropped = 23 - FractionBits;
  static constexpr float kSteps = 1 << (kBias - 1 + FractionBits);

  static double widen(uint8_t bits) {
    const uint32_t size = bits & 0x7fU;
    double value = size < 1U << FractionBits ? static_cast<float>(size) / kSteps
                                             : as_float((size << kDropped) + kRebias);
    if (size >= Top) value = size == Top && HasInfinity ? INFINITY : NAN;
    return size == bits ? value : -value;
  }
  static uint8_t narrow(double value) {
    if (std::isnan(value)) return HasInfinity ? Top | 1U << (FractionBits - 1) : Top;
    const float size = std::abs(static_cast<float>(value));
    const uint32_t word = as_word(size) - kRebias;
    const uint32_t bits =
        size * kSteps < 1 << FractionBits
            ? static_cast<uint32_t>(std::nearbyint(size * kSteps))
            : (word + (1U << (kDropped - 1)) - 1 + (word >> kDropped & 1)) >> kDropped;
    if (!HasInfinity && bits >= Top) return Top;
    return std::min(bits, Top) | (std::signbit(value) ? 0x80U : 0U);
  }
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
    // Adding and taking away this rounds to the nearest whole number, without a call.
    constexpr double kWhole = 0x1.8p52;
    return static_cast<Integer>(std::clamp<double>(value, Limits::min(), Limits::max()) + kWhole -
                                kWhole);
  }
};

template <class Visitor>
void with_format(Type type, const Visitor& visit) {
  switch (type) {
    case Type::float32: return visit(Float32{});
    case Type::bfloat16: return visit(Bfloat16{});
    case Type::float16: return visit(Float16{});
    case Type::tfloat32: return visit(Tfloat32{});
    case Type::float8_e4m3: return visit(Float8<3, 0x78, true>{});
    case Type::float8_e4m3fn: return visit(Float8<3, 0x7f, false>{});
    case Type::float8_e5m2: return visit(Float8<2, 0x7c, true>{});
    case Type::int32: return visit(Whole<int32_t>{});
    case Type::int16: return visit(Whole<int16_t>{});
    case Type::int8: return visit(Whole<int8_t>{});
    case Type::uint32: return visit(Whole<uint32_t>{});
    case Type::uint16: return visit(Whole<uint16_t>{});
    case Type::uint8: return visit(Whole<uint8_t>{});
  }
}

/// Calls `loop(stride)`, with a constant for a dense row.
template <class Format, class Loop>
void along(const Progression& row, const Loop& loop) {
  constexpr std::integral_constant<int64_t, sizeof(typename Format::Bits)> kDense;
  if (row.stride != kDense) return loop(row.stride);
  vectorised([=] { loop(kDense); });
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
    case Function::arctan: return std::atan(x);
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

/// The low 32 bits of its whole part.
uint32_t low_word(double value) {
  return std::abs(value) < 0x1p62 ? static_cast<uint32_t>(static_cast<int64_t>(value)) : 0;
}

/// Regroups `depth` rows so that each `Width` columns stand together, with zeros after the last.
template <size_t Width>
std::vector<float> panels_of(const Numbers& matrix, size_t depth) {
  const size_t columns = matrix.size() / depth;
  std::vector<float> panels((columns + Width - 1) / Width * Width * depth);
  for (size_t k = 0; k < depth; ++k) {
    for (size_t first = 0; first < columns; first += Width) {
      const double* from = &matrix[k * columns + first];
      float* to = &panels[first * depth + k * Width];
      first + Width <= columns ? std::copy_n(from, Width, to)
                               : std::copy_n(from, columns - first, to);
    }
  }
  return panels;
}

template <class Operation>
void combine_with(Numbers& x, const Numbers& y, Operation operation) {
  vectorised([a = x.data(), b = y.data(), count = x.size(), operation] {
    for (size_t i = 0; i < count; ++i) a[i] = operation(a[i], b[i]);
  });
}

}  // namespace

void decode(Type type, const std::byte* memory, const Progression& row, double* values) {
  with_format(type, [=]<class Format>(Format) {
    const auto at_steps_of = [=](auto stride) {
      typename Format::Bits bits;
      for (int64_t i = 0; i < row.count; ++i) {
        std::memcpy(&bits, memory + row.first + i * stride, sizeof bits);
        values[i] = Format::widen(bits);
      }
    };
    along<Format>(row, at_steps_of);
  });
}

void encode(Type type, std::byte* memory, const Progression& row, const double* values) {
  with_format(type, [=]<class Format>(Format) {
    const auto at_steps_of = [=](auto stride) {
      for (int64_t i = 0; i < row.count; ++i) {
        const typename Format::Bits bits = Format::narrow(values[i]);
        std::memcpy(memory + row.first + i * stride, &bits, sizeof bits);
      }
    };
    along<Format>(row, at_steps_of);
  });
}

void round_to_float32(Numbers& values) {
  vectorised([all = std::span(values)] {
    for (double& value : all) value = static_cast<float>(value);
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
    case Function::logical_or: return truth(a != 0 || b != 0);
    case Function::bitwise_and: return low_word(a) & low_word(b);
    case Function::bitwise_or: return low_word(a) | low_word(b);
    case Function::bitwise_xor: return low_word(a) ^ low_word(b);
    case Function::left_shift: return low_word(b) < 32 ? low_word(a) << low_word(b) : 0;
    default: return low_word(b) < 32 ? low_word(a) >> low_word(b) : 0;
  }
}

void apply(Function function, std::span<Numbers> arguments) {
  Numbers& x = arguments[0];
  if (arguments.size() == 1) {
    for (double& value : x) value = apply(function, value);
  } else if (function == Function::where) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = arguments[x[i] != 0 ? 1 : 2][i];
  } else if (function == Function::add) {
    combine_with(x, arguments[1], std::plus{});
  } else if (function == Function::multiply) {
    combine_with(x, arguments[1], std::multiplies{});
  } else {
    for (size_t i = 0; i < x.size(); ++i) x[i] = apply(function, x[i], arguments[1][i]);
  }
}

Numbers multiply_transposed(const Numbers& stationary, const Numbers& moving, size_t depth) {
  // The sums of a patch of this size stay in registers.
  constexpr size_t kHigh = 6;
  constexpr size_t kWide = 16;
  const size_t rows = stationary.size() / depth;
  const size_t columns = moving.size() / depth;
  const std::vector<float> left = panels_of<kHigh>(stationary, depth);
  const std::vector<float> right = panels_of<kWide>(moving, depth);
  Numbers result(rows * columns);
  vectorised([=, a = left.data(), b = right.data(), to = result.data()] {
    for (size_t top = 0; top < rows; top += kHigh) {
      for (size_t first = 0; first < columns; first += kWide) {
        std::array<std::array<float, kWide>, kHigh> sums{};
        for (size_t k = 0; k < depth; ++k) {
          for (size_t m = 0; m < kHigh; ++m) {
#pragma GCC unroll 2
            for (size_t n = 0; n < kWide; ++n)
              sums[m][n] += a[top * depth + k * kHigh + m] * b[first * depth + k * kWide + n];
          }
        }
        for (size_t m = 0; m < std::min(kHigh, rows - top); ++m)
          std::copy_n(sums[m].begin(), std::min(kWide, columns - first),
                      to + (top + m) * columns + first);
      }
    }
  });
  return result;
}

}  // namespace tilecheck::loops
