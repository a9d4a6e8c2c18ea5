#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tilecheck {

/// Counts different things in bounded memory, by keeping only the smallest of their hashes. The
/// count is exact up to kKept, and beyond that an estimate that is typically within 2%.
class DistinctCount {
 public:
  static constexpr size_t kKept = 4096;
  /// So that a JSON number holds a hash.
  static constexpr int kBits = 48;

  void add(uint64_t hash) { keep(static_cast<int64_t>(hash >> (64 - kBits))); }
  void add(const DistinctCount& other) {
    for (const int64_t hash : other.smallest_) keep(hash);
  }
  /// Takes one of `smallest()` back.
  void keep(int64_t hash) {
    if (smallest_.size() == kKept && hash >= smallest_.back()) return;
    const auto place = std::ranges::lower_bound(smallest_, hash);
    if (place == smallest_.end() || *place != hash) smallest_.insert(place, hash);
    if (smallest_.size() > kKept) smallest_.pop_back();
  }

  int64_t count() const {
    if (smallest_.size() < kKept) return std::ssize(smallest_);
    return static_cast<int64_t>((kKept - 1) << kBits) / smallest_.back();
  }
  const std::vector<int64_t>& smallest() const { return smallest_; }

 private:
  /// In rising order.
  std::vector<int64_t> smallest_;
};

}  // namespace tilecheck
