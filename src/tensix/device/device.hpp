#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "case/accounts.hpp"
#include "core/finding.hpp"
#include "core/host_tensor.hpp"
#include "tensix/device/allocator.hpp"
#include "tensix/device/memory.hpp"
#include "tensix/device/placed_tensor.hpp"
#include "tensix/device/program.hpp"
#include "tensix/device/queues.hpp"

namespace tilecheck {

struct DeviceOptions {
  uint64_t timing_seed = 0;
  Faults faults{};
  bool program_cache = true;
  /// With two queues, the other one could be handed a temporary that is still in use.
  bool keep_temporaries = false;
};

/// Everything that decides a program's code: op, attributes and tensor specs, but no address.
using ProgramKey = std::vector<int64_t>;

/// The host's side of one chip for one case. Calls return once their commands are queued; any of
/// them may throw DeviceFault or DeviceRefusal.
class Device {
 public:
  Device(const Chip& chip, Memory& memory, DeviceOptions options, size_t steps);

  const Chip& chip() const { return chip_; }
  Faults faults() const { return options_.faults; }

  /// Later calls belong to this step and go to this queue.
  void begin_step(size_t step, size_t queue);
  void use_queue(size_t queue) { queue_ = queue; }
  const Counters& counters(size_t step) const { return counters_.at(step); }

  DeviceTensor allocate(std::string name, TensorType type);
  void deallocate(const DeviceTensor& tensor);
  void release_temporary(const DeviceTensor& tensor);
  /// Bytes per bank of both memories, apart from kept temporaries.
  int64_t bytes_in_use() const;

  /// `values` is called when the command runs, so that a queue does not hold all its data at once.
  void write(const DeviceTensor& tensor, std::function<HostTensor()> values);
  void read(const DeviceTensor& tensor, std::function<void(HostTensor)> receive);
  /// As `read`, but for the harness: it is free, it synchronises nothing, and a trace may hold it.
  void observe(const DeviceTensor& tensor, std::function<void(size_t at, HostTensor)> receive);

  /// The first element that either of them found to hold garbage. The run goes on past it.
  const std::optional<Finding>& unwritten() const { return unwritten_; }

  /// Runs the cached program for `key`, or the one that `build` makes, with the launch's arguments.
  void launch(ProgramKey key, const std::function<Program()>& build, Launch launch);

  void record_event(const std::string& event) { queues_.record_event(queue_, event); }
  void wait_for_event(const std::string& event) { queues_.wait_for_event(queue_, event); }
  void begin_trace(const std::string& name) { capture_ = &traces_[name]; }
  void end_trace();
  void execute_trace(const std::string& name);

  /// Blocks until the step's queue is empty, or both are.
  void finish_queue() { queues_.finish(queue_); }
  void finish();

 private:
  struct Trace {
    std::vector<Command> commands;
    /// Allocations from this one on came after the capture.
    int64_t later_serial = 0;
  };
  struct CachedProgram {
    std::shared_ptr<const Program> program;
    RuntimeArgs common_args;
  };

  BankAllocator& allocator(BufferType type) { return allocators_[static_cast<size_t>(type)]; }
  void submit(Command command);
  HostTensor download(const PlacedTensor& buffer, size_t step);
  void count_host_transfer(const PlacedTensor& buffer);
  CachedProgram find_or_build(ProgramKey key, const std::function<Program()>& build,
                              const Launch& launch);
  int64_t check_fits(const Launch& launch);
  void note_l1_use(int64_t circular_buffers_end);
  void check_replay_is_safe(const std::string& name, const Trace& trace) const;

  Chip chip_;
  Memory& memory_;
  DeviceOptions options_;
  Random random_;
  Queues queues_;
  /// In the order of BufferType.
  std::array<BankAllocator, 2> allocators_;
  std::map<int64_t, DeviceTensor> live_;
  int64_t next_serial_ = 0;
  int64_t kept_bytes_ = 0;
  std::map<ProgramKey, CachedProgram> cache_;
  std::map<std::string, Trace> traces_;
  Trace* capture_ = nullptr;
  std::optional<Finding> unwritten_;
  std::vector<Counters> counters_;
  size_t step_ = 0;
  size_t queue_ = 0;
};

/// Lays the values out, narrowing them to the buffer's dtype. Padding keeps its garbage.
void copy_to_device(Memory& memory, const HostTensor& values, const PlacedTensor& buffer);

struct Download {
  HostTensor values;
  /// Names the first element that holds garbage and not a value.
  std::optional<Finding> unwritten{};
};

Download copy_from_device(Memory& memory, const PlacedTensor& buffer);

struct LaunchCost {
  int64_t dram_bytes_read = 0;
  int64_t dram_bytes_written = 0;
  double modelled_us = 0;
};

/// Runs a launch to its end. The seed chooses who runs next, when transfers land, and the garbage
/// in the circular buffers. Throws DeviceFault.
LaunchCost run_launch(const Launch& launch, const Chip& chip, Memory& memory, uint64_t seed);

}  // namespace tilecheck
