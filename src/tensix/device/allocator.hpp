#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace tilecheck {

/// First fit over one address range, which every bank of a memory reserves alike.
class BankAllocator {
 public:
  /// Shrinks the range [base, end) to whole units of `alignment`.
  BankAllocator(int64_t base, int64_t end, int64_t alignment);

  /// What a buffer needs of each of the `banks` that share its pages.
  int64_t reservation(int64_t pages, int64_t page_bytes, int64_t page_alignment,
                      int64_t banks) const;

  /// Takes the lowest or the highest place that fits. Nothing below `floor` is handed out: the
  /// device sets none, but the traces in tests/golden do.
  std::optional<int64_t> allocate(int64_t bytes, bool bottom_up, int64_t floor = 0);
  void free(int64_t address);

  int64_t used() const { return used_; }
  int64_t largest_free() const;
  std::optional<int64_t> lowest_occupied() const;

 private:
  int64_t alignment_;
  int64_t used_ = 0;
  /// Both from address to size. No two gaps touch.
  std::map<int64_t, int64_t> blocks_;
  std::map<int64_t, int64_t> gaps_;
};

}  // namespace tilecheck
