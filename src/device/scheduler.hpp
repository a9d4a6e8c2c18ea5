#pragma once

#include "device/memory.hpp"
#include "device/program.hpp"

namespace tilecheck {

struct LaunchCost {
  int64_t dram_bytes_read = 0;
  int64_t dram_bytes_written = 0;
  double modelled_us = 0;
};

/// Runs a launch to its end. The seed chooses who runs next, when transfers land, and the garbage
/// in the circular buffers. Throws DeviceFault.
LaunchCost run_launch(const Launch& launch, const Chip& chip, Memory& memory, uint64_t seed);

}  // namespace tilecheck
