#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace tilecheck::metal {

/// What is known of a byte's value. It travels with the byte, and the greater of two prevails.
using Mark = uint8_t;

inline constexpr Mark kKnown = 0;
/// It comes of a compute kernel's arithmetic.
inline constexpr Mark kUnknown = 1;
/// Nothing has written it since its tensor was allocated.
inline constexpr Mark kUnwritten = 2;
/// The same for a circular buffer or scratchpad. Reading it gives one of the marks below.
inline constexpr Mark kStale = 3;
/// From here on, a mark names the line that read garbage.
inline constexpr Mark kFirstOrigin = 4;

/// A register's content.
struct Word {
  uint32_t value = 0;
  /// A Mark for each byte.
  uint32_t marks = 0;
  /// The start of the tensor or circular buffer that this address was worked out from, or 0.
  uint32_t base = 0;
};

constexpr uint32_t on_every_byte(Mark mark) { return mark * 0x01010101U; }
constexpr Mark mark_of_byte(uint32_t marks, unsigned byte) { return marks >> (8 * byte) & 0xff; }

constexpr Mark worst_of(uint32_t marks) {
  return std::max({mark_of_byte(marks, 0), mark_of_byte(marks, 1), mark_of_byte(marks, 2),
                   mark_of_byte(marks, 3)});
}

inline Mark worst_of(const Mark* marks, size_t count) {
  Mark worst = kKnown;
  for (size_t i = 0; i < count; ++i) worst = std::max(worst, marks[i]);
  return worst;
}

}  // namespace tilecheck::metal
