// Built both for the host and for RV32IM, which must agree.

#pragma once

#include <array>
#include <bit>
#include <cstdint>

inline std::array<uint32_t, 24> arithmetic_on(uint32_t a, uint32_t b) {
  const auto x = static_cast<int32_t>(a);
  const auto y = static_cast<int32_t>(b);
  const bool divides = y != 0 && (y != -1 || x != INT32_MIN);
  const auto high = [](auto wide) {
    return static_cast<uint32_t>(static_cast<uint64_t>(wide) >> 32);
  };
  const auto bits = [](int32_t value) { return static_cast<uint32_t>(value); };
  const volatile auto byte = static_cast<int8_t>(a);
  const volatile auto half = static_cast<int16_t>(b);
  const volatile auto unsigned_byte = static_cast<uint8_t>(b);
  const volatile auto unsigned_half = static_cast<uint16_t>(a);
  const uint64_t wide = uint64_t{a} << 32 | b;
  return {
      a + b,
      a - b,
      a * b,
      (a & b) ^ (a | 0x555),
      a << b % 32,
      a >> b % 32,
      bits(x >> b % 32),
      bits(x >> 7) + (b >> 9) + (a << 3),
      (x < y ? 1U : 0U) + (a < b ? 2U : 0U) + (x < -5 ? 4U : 0U) + (b < 77 ? 8U : 0U),
      x >= y ? a : ~b,
      a >= b ? a + 3 : b * 5,
      high(uint64_t{a} * b),
      high(int64_t{x} * y),
      high(int64_t{x} * int64_t{b}),
      b != 0 ? a / b : 0,
      b != 0 ? a % b : 0,
      divides ? bits(x / y) : 0,
      divides ? bits(x % y) : 0,
      bits(byte + half),
      bits(unsigned_byte + unsigned_half),
      static_cast<uint32_t>(wide / (a | 1) + wide % (b | 1)),
      static_cast<uint32_t>(static_cast<int64_t>(wide) / (int64_t{y} * 2 + 3 + (y == -2 ? 2 : 0))),
      std::bit_cast<uint32_t>(static_cast<float>(x) / 3 + static_cast<float>(b) * 0.25F),
      bits(static_cast<int32_t>(static_cast<double>(x) / 7.5))};
}
