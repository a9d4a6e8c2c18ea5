#pragma once

#include <bit>

#include "neuron/kernel/index.hpp"
#include "neuron/kernel/names.hpp"

/// An element of a loop kernel is a float64, which holds every dtype exactly. A NaN with a mark in
/// it stands for an undefined value, and says where that came from.
namespace tilecheck::ref {

inline constexpr uint64_t kUndefinedMark = 0x7ffc;
inline constexpr auto kUnwritten = std::bit_cast<double>(kUndefinedMark << 48);

inline bool is_undefined(double x) { return std::bit_cast<uint64_t>(x) >> 48 == kUndefinedMark; }
inline bool is_unwritten(double x) { return std::bit_cast<uint64_t>(x) == kUndefinedMark << 48; }

/// The read of unwritten memory that an undefined value goes back to.
struct BlindRead {
  loops::Id statement;
  loops::Id buffer;

  double value() const {
    return std::bit_cast<double>(kUndefinedMark << 48 | static_cast<uint64_t>(statement + 1) << 24 |
                                 static_cast<uint64_t>(buffer));
  }
  static BlindRead of(double value) {
    const auto bits = std::bit_cast<uint64_t>(value);
    return {static_cast<loops::Id>(bits >> 24 & 0xffffff) - 1,
            static_cast<loops::Id>(bits & 0xffffff)};
  }
};

/// In float64, on defined values. `y` is ignored by a function of one argument.
double function_value(loops::Function function, double x, double y);

/// What a buffer of the type holds after a defined value is written to it.
double stored_value(loops::Type type, double value);

/// The bits of a value that the type holds, and back.
uint32_t bits_of(loops::Type type, double stored);
double value_of_bits(loops::Type type, uint32_t bits);
int64_t bytes_of(loops::Type type);

}  // namespace tilecheck::ref
