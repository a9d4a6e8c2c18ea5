#pragma once

#include <array>
#include <cstdint>

#include "core/names.hpp"

namespace tilecheck {

/// How a backend calculates, which decides the bounds on its results. `tensix` is today's TT-NN,
/// and `tensix_approximate` the releases whose functions were rough by default.
enum class Arithmetic : uint8_t { float32, tensix, tensix_approximate };
inline constexpr std::array<std::string_view, 3> kArithmeticNames{"float32", "tensix",
                                                                  "tensix_approximate"};
constexpr Names names_of(Arithmetic /*tag*/) { return kArithmeticNames; }

}  // namespace tilecheck
