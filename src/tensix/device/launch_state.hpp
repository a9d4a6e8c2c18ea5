#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "tensix/device/cost_model.hpp"
#include "tensix/device/happens_before.hpp"
#include "tensix/device/kernel.hpp"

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
  /// 0 unless it is a scratch.
  int64_t scratch_end = 0;

  // For scratch, the last use. For any other, `source` is the last push.
  const Kernel* user = nullptr;
  uint32_t user_epoch = 0;
  int64_t transfers_in_flight = 0;
  CallSite source{};
};

struct SemaphoreState {
  int64_t value = 0;
  size_t channel = 0;
};

/// Where one of a launch's tensors lies.
struct TensorExtent {
  BufferType type;
  int64_t begin;
  int64_t end;
  const PlacedTensor* buffer;

  explicit TensorExtent(const PlacedTensor& of)
      : type(of.type()), begin(of.address), end(of.end()), buffer(&of) {}
  bool holds(NocAddress place, int64_t bytes) const {
    return type == place.type && place.address >= begin && place.address + bytes <= end &&
           static_cast<uint64_t>(place.bank) < buffer->banks.size() && buffer->banks[place.bank];
  }
};

/// What the kernels of a launch share. Only Kernel and Scheduler see it.
struct LaunchState {
  const Chip& chip;
  const Launch& launch;
  const Program& program;
  Memory& memory;
  /// For what lasts as long as the launch.
  std::pmr::memory_resource& arena;
  Random random;
  CostMeter cost;
  HappensBefore order;
  std::vector<int64_t> cb_addresses;
  /// The output, then the inputs.
  std::pmr::vector<TensorExtent> tensors{&arena};
  /// A core's position in Program::cores, or -1.
  std::pmr::vector<int64_t> slot_of_core{&arena};
  /// These three go core by core.
  std::pmr::vector<Kernel> kernels{&arena};
  std::pmr::vector<CircularBufferState> buffers{&arena};
  std::vector<SemaphoreState> semaphores{};
  /// Cores where a blocked kernel may now go on.
  std::pmr::vector<size_t> stirred_slots{&arena};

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
std::string to_text(CallSite source);

}  // namespace tilecheck
