#pragma once

#include "core/random.hpp"
#include "device/cost_model.hpp"
#include "device/happens_before.hpp"
#include "device/kernel.hpp"

namespace tilecheck {

/// One circular buffer on one core. Pages are counted from the start of the launch.
struct CircularBufferState {
  int64_t pushed = 0;
  int64_t popped = 0;
  int64_t reserved_until = 0;
  int64_t waited_until = 0;
  const Kernel* producer = nullptr;
  const Kernel* consumer = nullptr;
  size_t first_channel = 0;

  // For scratch, the last use. For any other, `source` is the last push.
  const Kernel* user = nullptr;
  uint32_t user_epoch = 0;
  int64_t transfers_in_flight = 0;
  Source source{};
};

struct SemaphoreState {
  int64_t value = 0;
  size_t channel = 0;
};

/// What the kernels of a launch share. Only Kernel and Scheduler see it.
struct LaunchState {
  const Chip& chip;
  const Launch& launch;
  const Program& program;
  Memory& memory;
  Random random;
  CostMeter cost;
  HappensBefore order;
  std::vector<int64_t> cb_addresses;
  /// A core's position in Program::cores, or -1.
  std::vector<int64_t> slot_of_core{};
  /// These three go core by core.
  std::vector<Kernel> kernels{};
  std::vector<CircularBufferState> buffers{};
  std::vector<SemaphoreState> semaphores{};
  /// Cores where a blocked kernel may now go on.
  std::vector<size_t> stirred_slots{};

  size_t buffer_index(size_t slot, CbIndex cb) const {
    return slot * program.circular_buffers.size() + cb;
  }
  std::span<Kernel> kernels_on(size_t slot) {
    return std::span(kernels).subspan(slot * program.kernels.size(), program.kernels.size());
  }
  std::string bank_name(BufferType type, int64_t bank) const {
    const int64_t width = type == BufferType::l1 ? chip.grid.x : INT64_MAX;
    return to_text(type, {bank % width, bank / width});
  }
};

/// "file.cpp:12"
std::string to_text(Source source);

}  // namespace tilecheck
