#pragma once

#include <cstdint>

// Not in core, so that the reference cannot share it with the device.
namespace tilecheck {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }
constexpr int64_t round_down(int64_t value, int64_t unit) { return value / unit * unit; }

}  // namespace tilecheck
