#include <Eigen/Core>
#include <algorithm>

#include "core/vectorised.hpp"
#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

constexpr size_t kSharingElements = 16;
/// That of infinity and NaN, unbiased.
constexpr int kTopExponent = 128;

float to_bfloat16(float value) { return as_float(uint32_t{Eigen::bfloat16(value).value} << 16); }

int exponent_of(float value) { return static_cast<int>(as_word(value) << 1 >> 24) - 127; }

/// The spacing of a block float whose largest element has this exponent.
double quantum(int exponent, DType dtype) {
  return std::bit_cast<double>(
      static_cast<uint64_t>(1023 + exponent - (dtype == DType::bfloat8_b ? 6 : 2)) << 52);
}

/// As tt-metalium's host code does it.
float to_block_float(float value, int exponent, DType dtype) {
  double size = std::abs(value);
  if (size < kSmallestNormal) return 0;
  // Infinity and NaN are stored as the numbers that their bits would otherwise be.
  if (!std::isfinite(value))
    size = std::ldexp(1 + (as_word(value) & 0x7fffff) * 0x1p-23, kTopExponent);
  const double step = quantum(exponent, dtype);
  const double most_steps = dtype == DType::bfloat8_b ? 127 : 7;
  // Bits below float32's precision at the shared exponent are cut before rounding.
  const double cut = step * (most_steps + 1) * 0x1p-24;
  size = std::min(std::nearbyint(std::floor(size / cut) * cut / step), most_steps) * step;
  if (size == 0) return 0;
  return size > 0x1p128 ? NAN : std::copysign(static_cast<float>(size), value);
}

/// Calls `visit(first, count)` for the elements that share an exponent: 16 at a time along a row.
template <class Visitor>
void for_each_group(const HostTensor& tensor, const Visitor& visit) {
  const size_t width = tensor.shape.empty() ? 1 : tensor.shape.back();
  for (size_t row = 0; row < tensor.words.size(); row += width) {
    for (size_t col = 0; col < width; col += kSharingElements)
      visit(row + col, std::min(kSharingElements, width - col));
  }
}

}  // namespace

HostTensor stored(HostTensor values) {
  const DType dtype = values.dtype;
  if (is_block_float(dtype)) {
    for_each_group(values, [&](size_t first, size_t count) {
      const auto group = std::span(values.words).subspan(first, count);
      int exponent = -127;
      for (const uint32_t word : group) exponent = std::max(exponent, exponent_of(as_float(word)));
      for (uint32_t& word : group) word = as_word(to_block_float(as_float(word), exponent, dtype));
    });
  } else if (dtype == DType::bfloat16) {
    vectorised([&] {
      for (uint32_t& word : values.words) word = as_word(to_bfloat16(as_float(word)));
    });
  } else if (dtype == DType::uint16 || dtype == DType::uint8) {
    for (uint32_t& word : values.words) word = dtype == DType::uint8 ? word % 256 : word % 65536;
  } else if (dtype == DType::int8) {
    for (uint32_t& word : values.words) word = word % 256 < 128 ? word % 256 : word % 256 - 256;
  }
  return values;
}

BoundedTensor::BoundedTensor(const Shape& shape, DType dtype) {
  const auto count = static_cast<size_t>(element_count(shape));
  expected_ = {{shape, dtype, std::vector<uint32_t>(count)},
               std::vector<float>(count),
               std::vector<float>(count)};
}

void BoundedTensor::round_group(size_t first, size_t count) {
  const DType dtype = expected_.nearest.dtype;
  // The least and the greatest that the shared exponent can be.
  int least = -127;
  int greatest = -127;
  for (size_t i = first; i < first + count; ++i) {
    const int low = exponent_of(expected_.low[i]);
    const int high = exponent_of(expected_.high[i]);
    if (!(expected_.low[i] < 0 && expected_.high[i] > 0))
      least = std::max(least, std::min(low, high));
    greatest = std::max({greatest, low, high});
  }
  for (size_t i = first; i < first + count; ++i) {
    float& low = expected_.low[i];
    float& high = expected_.high[i];
    if (greatest == kTopExponent && (least != greatest || std::isnan(low))) {
      // Whether an infinity wipes out the group is open, and a NaN's payload decides what it
      // becomes.
      expected_.leave_open(i);
    } else if (least == greatest) {
      low = to_block_float(low, greatest, dtype);
      high = to_block_float(high, greatest, dtype);
    } else {
      const double step = quantum(greatest, dtype) + kSmallestNormal;
      low = static_cast<float>(low - step);
      high = static_cast<float>(high + step);
    }
  }
}

Expected BoundedTensor::finish() && {
  if (is_block_float(expected_.nearest.dtype)) {
    for_each_group(expected_.nearest,
                   [&](size_t first, size_t count) { round_group(first, count); });
  } else if (expected_.nearest.dtype == DType::bfloat16) {
    vectorised([&] {
      for (float& bound : expected_.low) bound = to_bfloat16(bound);
      for (float& bound : expected_.high) bound = to_bfloat16(bound);
    });
  }
  expected_.nearest = stored(std::move(expected_.nearest));
  return std::move(expected_);
}

}  // namespace tilecheck::ref
