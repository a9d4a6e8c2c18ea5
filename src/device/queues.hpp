#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "device/buffer.hpp"

namespace tilecheck {

struct Command {
  /// The step that it came from.
  size_t step = 0;
  std::vector<DeviceTensor> reads{};
  DeviceTensor writes{};
  /// The end of a program's circular buffers, or 0.
  int64_t l1_floor = 0;
  /// Gets the step that enqueued it: for a captured command, the `execute_trace`.
  std::function<void(size_t at)> run{};
};

/// Two command queues, ordered only by events. The host runs ahead of both, and the seed chooses
/// how they interleave. A command runs whole.
class Queues {
 public:
  explicit Queues(uint64_t seed) : random_(seed) {}

  /// Throws DeviceFault if the command shares memory with one on the other queue, unordered,
  /// or DeviceRefusal if that memory is the earlier command's circular buffers.
  void enqueue(size_t queue, size_t at, Command command);
  void record_event(size_t queue, const std::string& event);
  /// The event must have been recorded.
  void wait_for_event(size_t queue, const std::string& event);
  /// Blocks the host until the queue is empty. Passes on what a command throws.
  void finish(size_t queue);

 private:
  /// For each queue, how many of its commands come first.
  using Clock = std::array<size_t, 2>;
  struct Entry {
    size_t at;
    Command command;
    /// Of the other queue's commands, those that it waits for.
    size_t after;
  };

  void check_ordered(size_t queue, const Entry& entry) const;
  bool is_ready(size_t queue) const;

  Random random_;
  std::array<std::vector<Entry>, 2> entries_;
  Clock done_{};
  /// What the next command of each queue waits for in the other.
  Clock waits_{};
  std::map<std::string, Clock> events_;
};

}  // namespace tilecheck
