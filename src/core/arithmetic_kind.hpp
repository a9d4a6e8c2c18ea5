#pragma once

#include <array>
#include <cstdint>

#include "core/names.hpp"

namespace tilecheck {

/// How a backend calculates, which decides the bounds on its results.
enum class Arithmetic : uint8_t { float32, tensix };
inline constexpr std::array<std::string_view, 2> kArithmeticNames{"float32", "tensix"};
constexpr Names names_of(Arithmetic /*tag*/) { return kArithmeticNames; }

}  // namespace tilecheck
