#pragma once

#include "device/kernel.hpp"

namespace tilecheck {

inline constexpr int64_t kLaneBytes = sizeof(uint32_t);

/// A tensor as a kernel knows it: a spec from compile time and an address from its arguments.
struct Accessor {
  const TensorSpec& spec;
  int64_t address;

  NocAddress at(PageLocation page, int64_t offset = 0) const {
    return {spec.buffer_type(), page.bank, address + page.offset + offset};
  }
};

/// The cost model's charge for packing or unpacking `lanes` in `runs` separate pieces.
inline double conversion_cycles(const Chip& chip, int64_t runs, int64_t lanes) {
  return static_cast<double>(runs) + static_cast<double>(lanes) / chip.lanes_per_cycle;
}

}  // namespace tilecheck
