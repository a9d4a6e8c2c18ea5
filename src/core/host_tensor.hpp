#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace tilecheck {

inline float as_float(uint32_t word) { return std::bit_cast<float>(word); }
inline uint32_t as_word(float value) { return std::bit_cast<uint32_t>(value); }

/// Logical values in row-major order, one 32-bit word each: every float dtype widened to float32,
/// every integer dtype to 32 bits.
struct HostTensor {
  Shape shape;
  DType dtype = DType::bfloat16;
  std::vector<uint32_t> words;

  /// Exact for every dtype.
  double value(size_t position) const {
    const uint32_t word = words[position];
    if (is_float(dtype)) return as_float(word);
    if (has_sign(dtype)) return static_cast<int32_t>(word);
    return word;
  }

  bool operator==(const HostTensor&) const = default;
};

using SharedTensor = std::shared_ptr<const HostTensor>;

struct NpyArray {
  Shape shape;
  /// Row-major, whatever the file's order.
  std::vector<double> values;
};

/// Reads floats, integers and booleans of either byte order. Throws InvalidInput at `place`.
NpyArray parse_npy(std::string_view bytes, const std::string& place);

/// Every float dtype is written as float32, and an integer dtype as itself.
std::string to_npy(const HostTensor& tensor);

}  // namespace tilecheck
