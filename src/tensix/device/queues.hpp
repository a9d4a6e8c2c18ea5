#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "tensix/device/placed_tensor.hpp"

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

  /// Which of a queue's commands last touched each address, whatever the bank.
  class Footprint {
   public:
    /// Takes in the commands that it has not seen yet.
    void catch_up(const std::vector<Entry>& entries);
    /// False if the command surely shares no memory with any from `first` on.
    bool may_meet(const Command& command, size_t first) const;

   private:
    /// Each is a command's place in the queue plus 1, or 0 for none.
    struct Last {
      size_t use = 0;
      size_t write = 0;
    };
    /// An entry holds from its address up to the next one's.
    using Ranges = std::map<int64_t, Last>;

    std::array<Ranges, 2> by_memory_{Ranges{{0, {}}}, Ranges{{0, {}}}};
    /// The highest end of any command's circular buffers.
    int64_t l1_floor_ = 0;
    size_t seen_ = 0;
  };

  void check_ordered(size_t queue, const Entry& entry);
  bool is_ready(size_t queue) const;

  Random random_;
  std::array<std::vector<Entry>, 2> entries_;
  std::array<Footprint, 2> footprints_;
  Clock done_{};
  /// What the next command of each queue waits for in the other.
  Clock waits_{};
  std::map<std::string, Clock> events_;
};

}  // namespace tilecheck
