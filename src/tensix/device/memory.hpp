#pragma once

#include <array>
#include <memory>
#include <vector>

#include "case/tensor_type.hpp"
#include "tensix/device/bytes.hpp"

namespace tilecheck {

/// Every core's L1 and every DRAM bank. It outlives a case and is never cleared: whatever a kernel
/// may touch is first filled by `scramble`, so a case costs only what it touches.
class Memory {
 public:
  /// Fills a range with garbage that `seed` chooses, backing it first if need be. That may move the
  /// bank, which makes earlier results of `at` stale.
  void scramble(BufferType type, int64_t bank, int64_t address, int64_t count, uint64_t seed);

  /// The range must have been scrambled.
  Bytes at(BufferType type, int64_t bank, int64_t address) {
    Bank& found = banks_[static_cast<size_t>(type)][bank];
    return {found.data.get() + address, found.shadow.data() + 1 + (address >> 6)};
  }

  /// Call it after each run. It gives back the host memory that the run did not need, where that is
  /// much: a large case is usually run again at once.
  void trim();

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* pages) const;
  };
  struct Bank {
    /// Whole pages, which cost nothing until they are touched, and grow without a copy.
    std::unique_ptr<std::byte, Unmap> data{nullptr, Unmap{0}};
    /// With a spare word at each end.
    std::vector<uint64_t> shadow{};
    int64_t reached = 0;

    int64_t size() const { return static_cast<int64_t>(data.get_deleter().size); }
    void grow(size_t bytes);
  };

  std::array<std::vector<Bank>, 2> banks_;
  int64_t trims_ = 0;
};

}  // namespace tilecheck
