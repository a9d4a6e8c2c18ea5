#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace tilecheck::metal {

/// Thread n is processor n % 4 of the launch's core n / 4.
inline constexpr uint32_t kThreadsPerCore = 4;

/// A point in one thread's run. Its epoch grows whenever another thread could learn of it.
struct Moment {
  uint32_t thread = 0;
  uint32_t epoch = UINT32_MAX;
  bool has_come() const { return epoch != UINT32_MAX; }
};

/// A vector clock: the last epoch of each thread that happens before now. Threads talk mostly
/// within their core, so the rest is shared between copies.
class Clock {
 public:
  Clock() = default;
  explicit Clock(uint32_t core) : core_(core) {}

  uint32_t epoch_of(uint32_t thread) const {
    if (thread / kThreadsPerCore == core_) return near_[thread % kThreadsPerCore];
    return far_ && thread < far_->size() ? (*far_)[thread] : 0;
  }
  bool sees(Moment moment) const { return epoch_of(moment.thread) >= moment.epoch; }

  /// For a thread of its own core.
  void tick(uint32_t thread) { ++near_[thread % kThreadsPerCore]; }
  void join(const Clock& other);

 private:
  uint32_t core_ = 0;
  std::array<uint32_t, kThreadsPerCore> near_{};
  std::shared_ptr<const std::vector<uint32_t>> far_;
};

}  // namespace tilecheck::metal
