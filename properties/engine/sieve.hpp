#pragma once

#include <cmath>

#include "properties/engine/choices.hpp"

namespace tilecheck {

/// Lets half of a stream of candidates through, mostly those with the greatest merit. Each has
/// some chance, as a bug may hang on something that merit does not measure.
class Sieve {
 public:
  bool passes(Choices& choices, double merit) {
    if (bar_ == 0) bar_ = merit;
    const double luck = static_cast<double>(choices.between(1, kDraws)) / kDraws;
    const bool passes = merit >= bar_ * std::sqrt(luck);
    bar_ = passes ? bar_ * kStep : bar_ / kStep;
    return passes;
  }

 private:
  static constexpr int64_t kDraws = 1 << 30;
  static constexpr double kStep = 1.02;

  double bar_ = 0;
};

}  // namespace tilecheck
