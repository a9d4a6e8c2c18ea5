#include "tensix/device/bytes.hpp"

#include <vector>

namespace tilecheck {

void Bytes::copy_shadow(Bytes source, int64_t count) const {
  const int64_t shift = source.bit() - bit();
  const uint64_t* first = source.shadow + (shift >> 6);
  // Set aside, as the ranges may share words.
  thread_local std::vector<uint64_t> saved;
  saved.assign(first, first + ((bit() + count - 1) >> 6) + 2);
  for_each_word(count,
                [to = shadow, from = saved.data(), by = shift & 63](int64_t i, uint64_t mask) {
                  const uint64_t bits = from[i] >> by | from[i + 1] << 1 << (63 - by);
                  to[i] = (to[i] & ~mask) | (bits & mask);
                });
}

}  // namespace tilecheck
