#pragma once

#include <map>
#include <vector>

#include "neuron/kernel/kernel.hpp"
#include "ref/loops/points.hpp"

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

/// Every instance as the kernel is written, or with the iterations of one loop backwards.
std::vector<loops::Instance> program_order(const loops::LoopKernel& kernel,
                                           loops::Id reversed = loops::kNone);

/// The elements of each argument.
using KernelValues = std::map<loops::Id, std::vector<double>>;

/// Runs every instance, one after another. Throws OutOfBounds.
KernelValues interpret(const loops::LoopKernel& kernel, const std::vector<loops::Instance>& order);

}  // namespace tilecheck::ref
