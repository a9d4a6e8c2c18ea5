#include "tensix/tensor/formats.hpp"

#include <algorithm>

#include "core/vectorised.hpp"

namespace tilecheck {
namespace {

uint32_t to_bfloat16(uint32_t bits) {
  const bool is_nan = static_cast<int32_t>(bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

uint32_t exponent_of(uint32_t bits) { return bits >> 23 & 255; }

uint32_t encode(uint32_t bits, uint32_t shared_exponent, int mantissa_bits) {
  const uint32_t gap = std::min(shared_exponent - exponent_of(bits), 24U);
  // The bits that alignment shifts out take no part in the rounding.
  const uint32_t aligned = ((bits & 0x7fffff) | 0x800000) >> gap;
  const int dropped = 24 - mantissa_bits;
  const uint32_t rounded =
      (aligned + (1U << (dropped - 1)) - 1 + (aligned >> dropped & 1)) >> dropped;
  const uint32_t mantissa = std::min(rounded, (1U << mantissa_bits) - 1);
  return exponent_of(bits) == 0 || mantissa == 0 ? 0 : (bits >> 31) << mantissa_bits | mantissa;
}

template <class Stored, int kShift, int64_t kCount>
void narrow_chunk(const uint32_t* __restrict lanes, std::byte* __restrict stored) {
#pragma GCC unroll 1
  for (int64_t i = 0; i < kCount; ++i) {
    const auto value = static_cast<Stored>(kShift == 16 ? to_bfloat16(lanes[i]) : lanes[i]);
    std::memcpy(stored + i * sizeof value, &value, sizeof value);
  }
}

template <class Stored, int kShift>
void narrow(PlainFormat<Stored, kShift> /*format*/, Patch patch, const uint32_t* lanes,
            std::byte* stored, std::byte* /*exponents*/) {
  for_each_chunk<kGroup, 4, 1>(patch.rows, patch.cols, [=](int64_t row, int64_t col, auto n) {
    narrow_chunk<Stored, kShift, decltype(n)::value>(
        lanes + row * patch.lane_stride + col,
        stored + row * patch.stored_stride + col * sizeof(Stored));
  });
}

template <int kBits>
void narrow(BlockFormat<kBits> /*format*/, Patch patch, const uint32_t* lanes, std::byte* stored,
            std::byte* exponents) {
  for (int64_t row = 0; row < patch.rows; ++row) {
    std::array<uint32_t, kGroup> group{};
    std::copy_n(lanes + row * patch.lane_stride, patch.cols, group.begin());
    uint32_t exponent = 0;
#pragma GCC unroll 1
    for (const uint32_t lane : group) exponent = std::max(exponent, exponent_of(lane));
#pragma GCC unroll 1
    for (uint32_t& lane : group) lane = encode(lane, exponent, kBits - 1);
    for (int64_t i = 0; i < kGroup * kBits / 8; ++i) {
      stored[row * patch.stored_stride + i] =
          static_cast<std::byte>(kBits == 8 ? group[i] : group[2 * i] | group[2 * i + 1] << 4);
    }
    exponents[row] = static_cast<std::byte>(exponent);
  }
}

}  // namespace

void unpack(DType dtype, const Patch& patch, const std::byte* stored, const std::byte* exponents,
            uint32_t* lanes) {
  with_format(dtype, [&](auto format) {
    vectorised([=] {
      if (!is_block_float(dtype)) {
        const Walk walk{.row_step =
                            patch.stored_stride >> std::countr_zero<uint64_t>(bytes_for(dtype, 1))};
        return widen(format, stored, {}, walk, {patch.rows, patch.cols}, lanes, patch.lane_stride);
      }
      for (int64_t row = 0; row < patch.rows; ++row) {
        widen(format, stored + row * patch.stored_stride, exponents[row], {}, {1, patch.cols},
              lanes + row * patch.lane_stride, 0);
      }
    });
  });
}

void pack(DType dtype, const Patch& patch, const uint32_t* lanes, std::byte* stored,
          std::byte* exponents) {
  with_format(dtype, [&](auto format) {
    vectorised([&] { narrow(format, patch, lanes, stored, exponents); });
  });
}

}  // namespace tilecheck
