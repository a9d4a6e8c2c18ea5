#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tilecheck {

/// Ranges of one length, `stride` bytes apart.
struct ByteRows {
  int64_t rows;
  int64_t bytes;
  int64_t stride;

  int64_t extent() const { return (rows - 1) * stride + bytes; }
};

/// A place in simulated memory. Each byte has a shadow bit that says whether it holds a value.
struct Bytes {
  std::byte* data = nullptr;
  /// The word that has the first byte's bit. A word covers 64 bytes, aligned in the host's memory,
  /// and the words on either side of a range may be read.
  uint64_t* shadow = nullptr;

  Bytes operator+(int64_t offset) const {
    return {data + offset, shadow + ((bit() + offset) >> 6)};
  }

  bool all_defined(int64_t count) const {
    uint64_t missing = 0;
    for_each_word(count, [&](int64_t i, uint64_t mask) { missing |= ~shadow[i] & mask; });
    return missing == 0;
  }
  bool all_defined(ByteRows shape) const {
    bool all = true;
    for_each_row(shape, [&](Bytes row, int64_t count) { all &= row.all_defined(count); });
    return all;
  }

  void define(int64_t count) const {
    for_each_word(count, [words = shadow](int64_t i, uint64_t mask) { words[i] |= mask; });
  }
  void define(ByteRows shape) const {
    for_each_row(shape, [](Bytes row, int64_t count) { row.define(count); });
  }
  void undefine(int64_t count) const {
    for_each_word(count, [words = shadow](int64_t i, uint64_t mask) { words[i] &= ~mask; });
  }

  /// The ranges may overlap.
  void copy_from(Bytes source, int64_t count) const {
    std::memmove(data, source.data, count);
    if (source.all_defined(count)) return define(count);
    copy_shadow(source, count);
  }

 private:
  int64_t bit() const { return static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) & 63); }

  /// Calls `visit(index, mask)` for each shadow word of a range, with the range's bits in it.
  template <class Visitor>
  void for_each_word(int64_t count, const Visitor& visit) const {
    if (count <= 0) return;
    const int64_t last = bit() + count - 1;
    const uint64_t head = UINT64_MAX << bit();
    const uint64_t tail = UINT64_MAX >> (63 - (last & 63));
    if (last < 64) return visit(0, head & tail);
    visit(0, head);
    for (int64_t i = 1; i < last >> 6; ++i) visit(i, UINT64_MAX);
    visit(last >> 6, tail);
  }

  template <class Visitor>
  void for_each_row(ByteRows shape, const Visitor& visit) const {
    if (shape.bytes == shape.stride) return visit(*this, shape.extent());
    for (int64_t row = 0; row < shape.rows; ++row) visit(*this + row * shape.stride, shape.bytes);
  }

  void copy_shadow(Bytes source, int64_t count) const;
};

}  // namespace tilecheck
