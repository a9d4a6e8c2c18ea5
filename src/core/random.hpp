#pragma once

#include <cstdint>
#include <string_view>

namespace tilecheck {

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

/// SplitMix64's output function. Stored cases depend on it, so it never changes.
constexpr uint64_t scramble(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Word `index` of the stream that `seed` names.
constexpr uint64_t random_word(uint64_t seed, uint64_t index) {
  return scramble(scramble(seed) + (index + 1) * kGoldenGamma);
}

/// The same in every build and release, which std::hash is not.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0;
  for (const unsigned char byte : text) hash = random_word(hash, byte);
  return hash;
}

/// Walks such a stream. The standard library's distributions differ between compilers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(scramble(seed)) {}

  uint64_t next() { return scramble(state_ += kGoldenGamma); }
  /// Uniform in [0, bound), for a bound of at most 2^32.
  uint64_t below(uint64_t bound) { return (next() >> 32) * bound >> 32; }
  bool one_in(uint64_t n) { return below(n) == 0; }

 private:
  uint64_t state_;
};

}  // namespace tilecheck
