#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <source_location>
#include <vector>

namespace tilecheck {

/// Vector clocks over the kernels of one launch. The order that they describe comes from pushes,
/// pops and semaphores alone, so a race shows on every schedule.
class HappensBefore {
 public:
  /// Kernels are numbered core by core. Only those within a run of `span` can synchronise, which
  /// keeps the clocks short for a program without semaphores.
  HappensBefore(size_t kernels, size_t span, std::pmr::memory_resource& arena);

  /// A point of synchronisation: a page of a circular buffer, or a semaphore.
  size_t add_channels(size_t count);
  void release(size_t kernel, size_t channel);
  void acquire(size_t kernel, size_t channel);

  uint32_t epoch(size_t kernel) const { return clocks_[kernels_[kernel].own_entry]; }
  /// Whether what `other` did in `other_epoch` comes before all that `kernel` does from now on.
  bool sees(size_t kernel, size_t other, uint32_t other_epoch) const {
    return clock_sees(kernel, kernel, other, other_epoch);
  }

  /// An access to the launch's output, which `find_race` judges once all are known.
  struct Access {
    int64_t bank;
    int64_t begin;
    int64_t end;
    bool is_write;
    size_t kernel;
    std::source_location source;
    /// A transfer starts at its issue and lasts until its barrier.
    size_t start_clock = 0;
    uint32_t end_epoch = 0;
  };
  /// Returns a number for `finish`.
  uint32_t start(Access access) {
    size_t& snapshot = kernels_[access.kernel].snapshot;
    if (snapshot == 0) snapshot = copy_clock(access.kernel);
    access.start_clock = snapshot;
    access.end_epoch = epoch(access.kernel);
    accesses_.push_back(access);
    return static_cast<uint32_t>(accesses_.size() - 1);
  }
  void finish(uint32_t access) { accesses_[access].end_epoch = epoch(accesses_[access].kernel); }

  /// Two overlapping accesses, at least one a write, that nothing orders.
  std::optional<std::pair<Access, Access>> find_race();

 private:
  struct KernelClock {
    size_t own_entry = 0;
    /// A copy of the clock that is still current, or 0.
    size_t snapshot = 0;
  };

  bool clock_sees(size_t clock, size_t kernel, size_t other, uint32_t other_epoch) const {
    return kernel / span_ == other / span_ && clocks_[clock * span_ + other % span_] >= other_epoch;
  }
  void join(size_t into, size_t from);
  [[gnu::noinline]] size_t copy_clock(size_t kernel);
  bool may_overlap() const;
  bool ordered(const Access& first, const Access& second) const;

  size_t span_;
  /// The kernels' clocks, then those of channels and snapshots, `span_` entries each.
  std::pmr::vector<uint32_t> clocks_;
  size_t clock_count_;
  std::pmr::vector<KernelClock> kernels_;
  std::pmr::vector<Access> accesses_;
};

}  // namespace tilecheck
