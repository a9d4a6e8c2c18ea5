#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

#include "case/tensor_type.hpp"
#include "device/bytes.hpp"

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
    const Bank& found = banks_[static_cast<size_t>(type)][bank];
    return {static_cast<std::byte*>(found.data.get()) + address,
            static_cast<uint8_t*>(found.defined.get()) + address};
  }

  /// Gives back the host memory of a large case.
  void trim();

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  /// From malloc, which leaves untouched pages unmapped, and grows large blocks without a copy.
  using Block = std::unique_ptr<void, Free>;
  struct Bank {
    Block data;
    Block defined;
    int64_t size = 0;
  };

  static void grow(Block& block, int64_t size);

  std::array<std::vector<Bank>, 2> banks_;
};

}  // namespace tilecheck
