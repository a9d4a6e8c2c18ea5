#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "case/tensor_type.hpp"

namespace tilecheck {

/// A place in simulated memory. Each byte has a shadow byte that says whether it holds a value.
struct Bytes {
  std::byte* data = nullptr;
  uint8_t* defined = nullptr;

  Bytes operator+(int64_t offset) const { return {data + offset, defined + offset}; }
  // Most ranges are one element or one face row. Their sizes are spelled out so that they need no
  // call.
  bool all_defined(int64_t count) const {
    static constexpr std::array<uint8_t, 32> kOnes = [] {
      std::array<uint8_t, 32> ones{};
      ones.fill(1);
      return ones;
    }();
    if (count == 32) return std::memcmp(defined, kOnes.data(), 32) == 0;
    if (count > 0 && count <= 4)
      return (defined[0] & defined[(count - 1) / 2] & defined[count / 2] & defined[count - 1]) != 0;
    return std::memchr(defined, 0, count) == nullptr;
  }
  void define(int64_t count) const {
    switch (count) {
      case 4: std::memset(defined, 1, 4); break;
      case 32: std::memset(defined, 1, 32); break;
      case 64: std::memset(defined, 1, 64); break;
      default: std::memset(defined, 1, count);
    }
  }
  void copy_from(Bytes source, int64_t count) const {
    std::memmove(data, source.data, count);
    std::memmove(defined, source.defined, count);
  }
};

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
