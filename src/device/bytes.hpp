#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "tensor/chunks.hpp"

namespace tilecheck {

/// Ranges of one length, `stride` bytes apart.
struct ByteRows {
  int64_t rows;
  int64_t bytes;
  int64_t stride;

  int64_t extent() const { return (rows - 1) * stride + bytes; }
};

/// A place in simulated memory. Each byte has a shadow byte that says whether it holds a value.
struct Bytes {
  std::byte* data = nullptr;
  uint8_t* defined = nullptr;

  Bytes operator+(int64_t offset) const { return {data + offset, defined + offset}; }

  bool all_defined(int64_t count) const {
    return count > kShort ? std::memchr(defined, 0, count) == nullptr
                          : short_rows_defined({1, count, 0});
  }
  bool all_defined(ByteRows shape) const {
    return shape.bytes == shape.stride ? all_defined(shape.extent()) : short_rows_defined(shape);
  }

  void define(int64_t count) const {
    if (count <= kShort) return define_short_rows({1, count, 0});
    std::memset(defined, 1, count);
  }
  void define(ByteRows shape) const {
    shape.bytes == shape.stride ? define(shape.extent()) : define_short_rows(shape);
  }

  void copy_from(Bytes source, int64_t count) const {
    std::memmove(data, source.data, count);
    std::memmove(defined, source.defined, count);
  }

 private:
  /// Most ranges are an element or a row of a face, for which a call would cost more than the work.
  static constexpr int64_t kShort = 64;
  static constexpr uint64_t kOnes = 0x0101010101010101;

  bool short_rows_defined(ByteRows shape) const {
    uint64_t all = kOnes;
    for_each_chunk<8, 2, 1>(shape.rows, shape.bytes, [&](int64_t row, int64_t first, auto size) {
      uint64_t word = kOnes;
      std::memcpy(&word, defined + row * shape.stride + first, size);
      all &= word;
    });
    return all == kOnes;
  }
  void define_short_rows(ByteRows shape) const {
    for_each_chunk<16, 4, 1>(shape.rows, shape.bytes,
                             [shape, shadow = defined](int64_t row, int64_t first, auto size) {
                               std::memset(shadow + row * shape.stride + first, 1, size);
                             });
  }
};

}  // namespace tilecheck
