#include "tensor/formats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tilecheck {
namespace {

template <class Stored, int kShift>
void widen(const std::byte* stored, int64_t first, int64_t step, std::span<uint32_t> lanes) {
  const int64_t count = std::ssize(lanes);
  const auto at = [&](int64_t index) {
    Stored value;
    std::memcpy(&value, stored + index * sizeof value, sizeof value);
    return uint32_t{value} << kShift;
  };
  // The common steps have loops of their own so that they vectorise.
  if (count == 1) {
    lanes[0] = at(first);
  } else if (step == 1 && count == kGroup) {
    std::array<Stored, kGroup> row;
    std::memcpy(row.data(), stored + first * sizeof(Stored), sizeof row);
    for (int64_t i = 0; i < kGroup; ++i) lanes[i] = uint32_t{row[i]} << kShift;
  } else if (step == 1) {
    for (int64_t i = 0; i < count; ++i) lanes[i] = at(first + i);
  } else if (step == 0) {
    std::ranges::fill(lanes, at(first));
  } else {
    for (int64_t i = 0; i < count; ++i) lanes[i] = at(first + i * step);
  }
}

template <class Stored, class Narrow>
void narrow(const uint32_t* lanes, int64_t count, std::byte* stored, Narrow convert) {
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<Stored>(convert(lanes[i]));
    std::memcpy(stored + i * sizeof value, &value, sizeof value);
  }
}

uint32_t to_bfloat16(uint32_t bits) {
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

uint32_t exponent_of(uint32_t bits) { return bits >> 23 & 255; }

uint32_t encode(uint32_t bits, uint32_t shared_exponent, int mantissa_bits) {
  const uint32_t gap = shared_exponent - exponent_of(bits);
  if (exponent_of(bits) == 0 || gap >= 24) return 0;
  // The bits that alignment shifts out take no part in the rounding.
  const uint32_t aligned = ((bits & 0x7fffff) | 0x800000) >> gap;
  const int dropped = 24 - mantissa_bits;
  const uint32_t rounded =
      (aligned + (1U << (dropped - 1)) - 1 + (aligned >> dropped & 1)) >> dropped;
  const uint32_t mantissa = std::min(rounded, (1U << mantissa_bits) - 1);
  return mantissa == 0 ? 0 : (bits >> 31) << mantissa_bits | mantissa;
}

uint32_t decode(uint32_t code, uint32_t shared_exponent, int mantissa_bits) {
  const uint32_t mantissa = code & ((1U << mantissa_bits) - 1);
  const auto width = static_cast<uint32_t>(std::bit_width(mantissa));
  const uint32_t gap = mantissa_bits - width;
  if (mantissa == 0 || gap >= shared_exponent) return 0;
  return (code >> mantissa_bits) << 31 | (shared_exponent - gap) << 23 |
         (mantissa << (24 - width) & 0x7fffff);
}

}  // namespace

void unpack(DType dtype, const std::byte* stored, std::byte exponent, int64_t first, int64_t step,
            std::span<uint32_t> lanes) {
  switch (dtype) {
    case DType::bfloat16: return widen<uint16_t, 16>(stored, first, step, lanes);
    case DType::uint16: return widen<uint16_t, 0>(stored, first, step, lanes);
    case DType::uint8: return widen<uint8_t, 0>(stored, first, step, lanes);
    case DType::bfloat8_b:
    case DType::bfloat4_b: break;
    default: return widen<uint32_t, 0>(stored, first, step, lanes);
  }
  const int bits = static_cast<int>(element_bits(dtype));
  for (int64_t i = 0; i < std::ssize(lanes); ++i) {
    const int64_t bit = (first + i * step) * bits;
    const uint32_t code =
        std::to_integer<uint32_t>(stored[bit / 8]) >> (bit % 8) & ((1U << bits) - 1);
    lanes[i] = decode(code, std::to_integer<uint32_t>(exponent), bits - 1);
  }
}

void pack(DType dtype, const uint32_t* lanes, int64_t count, std::byte* stored) {
  const auto same = [](uint32_t lane) { return lane; };
  switch (dtype) {
    case DType::bfloat16:
      return narrow<uint16_t>(lanes, count, stored,
                              [](uint32_t lane) { return to_bfloat16(lane); });
    case DType::uint16: return narrow<uint16_t>(lanes, count, stored, same);
    case DType::uint8: return narrow<uint8_t>(lanes, count, stored, same);
    default: return narrow<uint32_t>(lanes, count, stored, same);
  }
}

std::byte pack_group(DType dtype, const uint32_t* lanes, int64_t count, std::byte* stored) {
  uint32_t exponent = 0;
  for (int64_t i = 0; i < count; ++i) exponent = std::max(exponent, exponent_of(lanes[i]));
  const int bits = static_cast<int>(element_bits(dtype));
  std::fill_n(stored, bytes_for(dtype, kGroup), std::byte{0});
  for (int64_t i = 0; i < count; ++i) {
    stored[i * bits / 8] |=
        static_cast<std::byte>(encode(lanes[i], exponent, bits - 1) << (i * bits % 8));
  }
  return static_cast<std::byte>(exponent);
}

}  // namespace tilecheck
