#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

#include "core/random.hpp"

namespace tilecheck {

/// The first words of a stream of choices. Whoever writes it decides what a generator makes.
using Tape = std::vector<uint64_t>;

/// What generators draw from: a tape, and after its end the seed's stream. Draw once per statement:
/// compilers order a call's arguments differently.
class Choices {
 public:
  explicit Choices(uint64_t seed, Tape tape = {}) : random_(seed), tape_(std::move(tape)) {}

  uint64_t word() {
    const uint64_t next = random_.next();
    return drawn_++ < tape_.size() ? tape_[drawn_ - 1] : next;
  }
  /// Both ends included. A smaller word never gives a larger number.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>((word() >> 32) * static_cast<uint64_t>(high - low + 1) >> 32);
  }
  bool percent(int64_t chance) { return between(0, 99) < chance; }

  /// From 1 to `high`, with every order of magnitude about as likely.
  int64_t scaled(int64_t high) {
    const int64_t ceiling = int64_t{1}
                            << between(0, std::bit_width(static_cast<uint64_t>(high - 1)));
    return std::min(between(ceiling / 2 + 1, ceiling), high);
  }

  /// From `low` to `high`, likewise. `low` wins if it is the larger.
  int64_t scaled(int64_t low, int64_t high) {
    if (high <= low) return low;
    const int64_t floor = low * scaled(high / low);
    return between(floor, std::min(floor + low - 1, high));
  }

  template <class Range>
  auto pick(const Range& range) {
    return range[between(0, std::ssize(range) - 1)];
  }
  template <class T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }
  template <class Range>
  void shuffle(Range& range) {
    for (int64_t i = std::ssize(range) - 1; i > 0; --i) std::swap(range[i], range[between(0, i)]);
  }

 private:
  Random random_;
  Tape tape_;
  size_t drawn_ = 0;
};

}  // namespace tilecheck
