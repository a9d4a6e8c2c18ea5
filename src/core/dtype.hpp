#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/names.hpp"

namespace tilecheck {

enum class DType : uint8_t {
  bfloat16,
  float32,
  int32,
  uint32,
  uint16,
  uint8,
  bfloat8_b,
  bfloat4_b,
  int8
};

inline constexpr std::array<std::string_view, 9> kDTypeNames{
    "bfloat16", "float32", "int32", "uint32", "uint16", "uint8", "bfloat8_b", "bfloat4_b", "int8"};
constexpr Names names_of(DType /*tag*/) { return kDTypeNames; }

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType member : members) add(member);
  }
  constexpr void add(DType dtype) { bits_ |= 1U << static_cast<unsigned>(dtype); }
  constexpr bool has(DType dtype) const {
    return (bits_ >> static_cast<unsigned>(dtype) & 1U) != 0;
  }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator&(DTypeSet other) const {
    other.bits_ &= bits_;
    return other;
  }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  bool operator==(const DTypeSet&) const = default;

 private:
  unsigned bits_ = 0;
};

inline constexpr DTypeSet kBlockFloats{DType::bfloat8_b, DType::bfloat4_b};
inline constexpr DTypeSet kPlainFloats{DType::bfloat16, DType::float32};
inline constexpr DTypeSet kFloats = kPlainFloats | kBlockFloats;
inline constexpr DTypeSet kIntegers{DType::int32, DType::uint32, DType::uint16, DType::uint8,
                                    DType::int8};
inline constexpr DTypeSet kAllDTypes = kFloats | kIntegers;

constexpr bool is_float(DType dtype) { return kFloats.has(dtype); }
/// Of an integer dtype. Such a value keeps its sign when it is widened to 32 bits.
constexpr bool has_sign(DType dtype) { return dtype == DType::int32 || dtype == DType::int8; }
constexpr bool is_block_float(DType dtype) { return kBlockFloats.has(dtype); }

/// The values [low, high) of an integer dtype.
struct IntegerRange {
  int64_t low;
  int64_t high;
};

constexpr IntegerRange integer_range(DType dtype) {
  switch (dtype) {
    case DType::int32: return {-(int64_t{1} << 31), int64_t{1} << 31};
    case DType::uint16: return {0, 1 << 16};
    case DType::uint8: return {0, 1 << 8};
    case DType::int8: return {-(1 << 7), 1 << 7};
    default: return {0, int64_t{1} << 32};
  }
}

/// How a backend calculates, which decides the bounds on its results. `tensix` is today's TT-NN,
/// and `tensix_approximate` the releases whose functions were rough by default.
enum class Arithmetic : uint8_t { float32, tensix, tensix_approximate };
inline constexpr std::array<std::string_view, 3> kArithmeticNames{"float32", "tensix",
                                                                  "tensix_approximate"};
constexpr Names names_of(Arithmetic /*tag*/) { return kArithmeticNames; }

}  // namespace tilecheck
