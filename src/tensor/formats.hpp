#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dtype.hpp"

/// Stored bytes to and from lanes. A lane is 32 bits: a float32, or an integer widened.
namespace tilecheck {

/// The width of a face, and the number of block-float elements that share an exponent.
inline constexpr int64_t kGroup = 16;

constexpr int64_t element_bits(DType dtype) {
  switch (dtype) {
    case DType::bfloat4_b: return 4;
    case DType::uint8:
    case DType::bfloat8_b: return 8;
    case DType::bfloat16:
    case DType::uint16: return 16;
    default: return 32;
  }
}

constexpr int64_t bytes_for(DType dtype, int64_t elements) {
  return elements * element_bits(dtype) / 8;
}

/// Fills `lanes` with elements, `step` apart, from element `first` of `stored`.
/// Only block floats use `exponent`, and stay within one group.
void unpack(DType dtype, const std::byte* stored, std::byte exponent, int64_t first, int64_t step,
            std::span<uint32_t> lanes);

/// For all but block floats. Rounds to nearest even; integers wrap.
void pack(DType dtype, const uint32_t* lanes, int64_t count, std::byte* stored);

/// Writes a whole block-float group, with zeros after `count`, and returns its exponent.
std::byte pack_group(DType dtype, const uint32_t* lanes, int64_t count, std::byte* stored);

}  // namespace tilecheck
