#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "case/tensor_type.hpp"

namespace tilecheck {

/// Calls `visit(row, first, size)` for pieces that cover `rows` rows of `count` items. The size is
/// a constant, the largest of those listed that fits, so a short row costs a move or two and no
/// loop. A row's last piece may overlap the one before it.
template <int64_t kSize, int64_t... kSmaller, class Visitor>
[[gnu::always_inline]] inline void for_each_chunk(int64_t rows, int64_t count,
                                                  const Visitor& visit) {
  if (count >= kSize) {
    constexpr std::integral_constant<int64_t, kSize> kChunk;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < count - kSize; first += kSize) visit(row, first, kChunk);
      visit(row, count - kSize, kChunk);
    }
  } else if constexpr (sizeof...(kSmaller) > 0) {
    for_each_chunk<kSmaller...>(rows, count, visit);
  }
}

/// Stored bytes to and from lanes. A lane is 32 bits: a float32, or an integer widened.

/// The width of a face, and the number of block-float elements that share an exponent.
inline constexpr int64_t kGroup = 16;

constexpr int64_t element_bits(DType dtype) {
  switch (dtype) {
    case DType::bfloat4_b: return 4;
    case DType::uint8:
    case DType::int8:
    case DType::bfloat8_b: return 8;
    case DType::bfloat16:
    case DType::uint16: return 16;
    default: return 32;
  }
}

constexpr int64_t bytes_for(DType dtype, int64_t elements) {
  return elements * element_bits(dtype) >> 3;
}

/// What a row of a Patch takes. Block floats are always stored as a whole group.
constexpr int64_t stored_bytes(DType dtype, int64_t elements) {
  return bytes_for(dtype, is_block_float(dtype) ? kGroup : elements);
}

/// Rows of elements, as they lie in storage and in lanes. A row of block floats is one group, and
/// the rows' exponents follow each other.
struct Patch {
  int64_t rows = 1;
  int64_t cols = 1;
  /// From row to row: bytes, and lanes.
  int64_t stored_stride = 0;
  int64_t lane_stride = 0;
};

/// Only block floats use `exponents`.
void unpack(DType dtype, const Patch& patch, const std::byte* stored, const std::byte* exponents,
            uint32_t* lanes);
/// Rounds to nearest even; integers wrap. A short group of block floats is filled with zeros.
void pack(DType dtype, const Patch& patch, const uint32_t* lanes, std::byte* stored,
          std::byte* exponents);

/// Elements that are the bits of a lane from `kShift` up.
template <class Stored, int kShift>
struct PlainFormat {
  static uint32_t lane(const std::byte* stored, std::byte /*exponent*/, int64_t index) {
    Stored value;
    std::memcpy(&value, stored + index * sizeof value, sizeof value);
    return static_cast<uint32_t>(+value) << kShift;
  }
};

/// A sign and a mantissa in `kBits`, under the exponent of the group.
template <int kBits>
struct BlockFormat {
  static uint32_t lane(const std::byte* stored, std::byte exponent, int64_t index) {
    const auto byte = std::to_integer<uint32_t>(stored[index * kBits >> 3]);
    const uint32_t code = byte >> (index * kBits & 7) & ((1U << kBits) - 1);
    const auto mantissa = static_cast<int32_t>(code & ((1U << (kBits - 1)) - 1));
    // Converting the mantissa normalises it, which vectorises where counting its bits would not.
    const int32_t bits = std::bit_cast<int32_t>(static_cast<float>(mantissa)) +
                         (std::to_integer<int32_t>(exponent) - 127 - (kBits - 2)) * (1 << 23);
    return mantissa == 0 || bits < (1 << 23) ? 0 : (code >> (kBits - 1)) << 31 | bits;
  }
};

template <class Visitor>
void with_format(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::bfloat16: return visit(PlainFormat<uint16_t, 16>{});
    case DType::uint16: return visit(PlainFormat<uint16_t, 0>{});
    case DType::uint8: return visit(PlainFormat<uint8_t, 0>{});
    case DType::int8: return visit(PlainFormat<int8_t, 0>{});
    case DType::bfloat8_b: return visit(BlockFormat<8>{});
    case DType::bfloat4_b: return visit(BlockFormat<4>{});
    default: return visit(PlainFormat<uint32_t, 0>{});
  }
}

/// Which stored element each lane of a rectangle takes.
struct Walk {
  int64_t first = 0;
  int64_t col_step = 1;
  int64_t row_step = 0;
};

template <class Format, int64_t kCount>
void widen_chunk(const std::byte* __restrict stored, std::byte exponent, int64_t first,
                 uint32_t* __restrict lanes) {
#pragma GCC unroll 1
  for (int64_t i = 0; i < kCount; ++i) lanes[i] = Format::lane(stored, exponent, first + i);
}

/// Fills a rectangle of lanes from elements that share an exponent, if they have one.
template <class Format>
void widen(Format /*format*/, const std::byte* stored, std::byte exponent, Walk walk, Size2 size,
           uint32_t* lanes, int64_t lane_stride) {
  if (walk.col_step == 0 && size.height == 1)
    return void(std::fill_n(lanes, size.width, Format::lane(stored, exponent, walk.first)));
  if (walk.col_step == 1 && size.width > 1) {
    for_each_chunk<kGroup, 4, 1>(size.height, size.width, [=](int64_t row, int64_t col, auto n) {
      widen_chunk<Format, decltype(n)::value>(stored, exponent,
                                              walk.first + row * walk.row_step + col,
                                              lanes + row * lane_stride + col);
    });
    return;
  }
  for (int64_t col = 0; col < size.width; ++col) {
    for (int64_t row = 0; row < size.height; ++row) {
      lanes[row * lane_stride + col] =
          Format::lane(stored, exponent, walk.first + row * walk.row_step + col * walk.col_step);
    }
  }
}

}  // namespace tilecheck
