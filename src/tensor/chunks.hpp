#pragma once

#include <cstdint>
#include <type_traits>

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

}  // namespace tilecheck
