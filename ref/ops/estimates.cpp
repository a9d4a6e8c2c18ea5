// The parts that the ops' estimates are made of.

#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

/// One element may be off by this many times the typical error.
constexpr double kOutlier = 6;
/// Up to this, bfloat16 holds every whole number.
constexpr double kWholeInBfloat16 = 256;
/// The multiplier takes this many bits of an operand at any fidelity.
constexpr int kBitsMultiplied = 4;

}  // namespace

std::vector<double> spacings(const std::vector<double>& sizes, const HostTensor& like) {
  const size_t width = extent_from_end(like.shape, 1);
  const size_t sharing = is_block_float(like.dtype) ? 16 : 1;
  double ulp = like.dtype == DType::bfloat4_b ? 0x1p-2 : 0x1p-6;
  if (sharing == 1) ulp = like.dtype == DType::float32 ? 0x1p-23 : 0x1p-7;
  std::vector<double> result(sizes.size());
  for (size_t row = 0; row < sizes.size(); row += width) {
    for (size_t first = row; first < row + width; first += sharing) {
      const size_t end = std::min(first + sharing, row + width);
      double largest = kSmallest;
      for (size_t i = first; i < end; ++i)
        largest = is_ordinary(sizes[i]) ? std::max(largest, sizes[i]) : INFINITY;
      // The packer rounds to seven bits first, which can carry into the shared exponent.
      if (sharing > 1) largest *= 1 + 0x1p-7;
      for (size_t i = first; i < end; ++i)
        result[i] = is_ordinary(largest) ? ulp_at(largest, ulp) : NAN;
    }
  }
  return result;
}

Estimate within(const HostTensor& ideal, double relative, const HostTensor& sizes) {
  Estimate estimate;
  for (size_t i = 0; i < ideal.words.size(); ++i) {
    estimate.bounds.push_back(
        widened(Bounded::exact(ideal.value(i)), relative * std::abs(sizes.value(i))));
  }
  return estimate;
}

double ulp_at(double size, double ulp) {
  constexpr uint64_t kExponentBits = uint64_t{0x7ff} << 52;
  return ulp * std::bit_cast<double>(std::bit_cast<uint64_t>(size) & kExponentBits);
}

void Estimate::add(const Bounded& value, double spread, double bias, bool is_exact) {
  bounds.push_back(value);
  overall.ideal.push_back(static_cast<float>(value.nearest));
  overall.spread.push_back(static_cast<float>(spread));
  overall.bias.push_back(static_cast<float>(bias));
  exact.push_back(is_exact);
}

Bounded widened(const Bounded& x, double error) {
  if (!is_ordinary(x.low) || !is_ordinary(x.high) || !is_ordinary(error))
    return Bounded::anything(x.nearest);
  return {x.nearest, x.low - error - kSmallest, x.high + error + kSmallest};
}

Estimate estimate_choice(const Accuracy& accuracy, const Question& question,
                         const Shape& /*shape*/) {
  const HostTensor ideal = unrounded(question);
  Estimate estimate{.is_rounded = true};
  for (size_t i = 0; i < ideal.words.size(); ++i) {
    const bool fits = !accuracy.rough && (ideal.words[i] & 0xffff) == 0;
    estimate.bounds.push_back(widened(Bounded::exact(ideal.value(i)),
                                      fits ? 0 : ulp_at(std::abs(ideal.value(i)), accuracy.ulp)));
  }
  return estimate;
}

void Grain::add(uint32_t word) {
  if (word << 1 == 0) return;
  const int zeros = std::countr_zero(word | 1U << 23);
  step = std::min(step, ulp_at(std::abs(as_float(word)), 0x1p-23) * (1U << zeros));
  bits = std::max(bits, 24 - zeros);
}

bool adds_exactly(const Terms& terms, const Grain& grain) {
  return grain.bits <= kBitsMultiplied && grain.step > kSmallest &&
         (terms.size + std::abs(terms.sum)) / 2 <= kWholeInBfloat16 * grain.step;
}

double roundings_of(const Accuracy& accuracy, double terms, double length) {
  return std::min(terms, std::ceil(length / accuracy.terms_per_rounding));
}

void add_sum(Estimate& estimate, const Accuracy& accuracy, const Terms& terms, double length,
             double divisor, bool is_exact) {
  const double result = terms.sum / divisor;
  if (is_exact) return estimate.add(widened(Bounded::exact(result), 0), 0, 0, true);
  const double roundings = roundings_of(accuracy, terms.count, length);
  const double worst =
      (accuracy.term + kStages * accuracy.stage + roundings * accuracy.accumulator) * terms.size;
  const double walk = std::sqrt(terms.squares);
  // Terms of one sign carry the sum beyond a random walk, and their roundings then lean one way.
  const double drift = std::max(terms.peak - 4 * walk, 0.0);
  // Each rounding of the matrix unit also leans away from zero a little.
  const double lean = accuracy.term + accuracy.stage + roundings * accuracy.accumulator / 16;
  const double bias =
      lean * std::abs(terms.sum) + (accuracy.stage + roundings * accuracy.accumulator / 2) * drift;
  const double spread =
      bias + (accuracy.term + roundings * accuracy.accumulator / 48) * walk +
      (accuracy.stage + std::sqrt(roundings) * accuracy.accumulator / 4) * (terms.peak + walk);
  const double error = std::min(worst, bias + kOutlier * (spread - bias));
  estimate.add(widened(Bounded::exact(result), error / divisor), spread / divisor, bias / divisor);
}

}  // namespace tilecheck::ref
