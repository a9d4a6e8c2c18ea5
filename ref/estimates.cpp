// The errors of the ops that add many terms, when the arithmetic is too narrow for a worst case
// alone to say much.

#include "ref/accuracy.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

/// One element may be off by this many times the typical error.
constexpr double kOutlier = 6;
/// Partial sums may pass through memory or between cores, and are rounded each time.
constexpr double kStages = 4;
/// Up to this, bfloat16 holds every whole number.
constexpr double kWholeInBfloat16 = 256;
/// The multiplier takes this many bits of an operand at any fidelity.
constexpr int kBitsMultiplied = 4;

struct Grain {
  /// The largest power of two that divides every value.
  double step = INFINITY;
  /// The most significant bits that any value has.
  int bits = 0;

  void add(uint32_t word) {
    if (word << 1 == 0) return;
    const int zeros = std::countr_zero(word | 1U << 23);
    step = std::min(step, ulp_at(std::abs(as_float(word)), 0x1p-23) * (1U << zeros));
    bits = std::max(bits, 24 - zeros);
  }
};

Grain grain_of(const HostTensor& x) {
  Grain grain;
  for (const uint32_t word : x.words) grain.add(word);
  return grain;
}

/// Whether every partial sum, in any order, is a bfloat16.
bool adds_exactly(const Terms& terms, double step) {
  return step > kSmallest && (terms.size + std::abs(terms.sum)) / 2 <= kWholeInBfloat16 * step;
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

Estimate estimate_matmul(const Accuracy& accuracy, const HostTensor& a, const HostTensor& b) {
  const Grain left = grain_of(a);
  const Grain right = grain_of(b);
  const bool multiplies_exactly = std::max(left.bits, right.bits) <= kBitsMultiplied;
  Estimate estimate;
  for (const Terms& terms : matmul_terms(a, b)) {
    add_sum(estimate, accuracy, terms, static_cast<double>(a.shape.back()), 1,
            multiplies_exactly && adds_exactly(terms, left.step * right.step));
  }
  return estimate;
}

/// For a sum of positive terms, the e for which it comes out between 1 / (1 + e) and 1 + e times
/// what it is. Adding a term loses at most that term.
template <class Term>
double positive_sum_error(const Accuracy& accuracy, const Positions& line, double sum,
                          const Term& term) {
  if (sum == 0) return 0;
  double losable = 0;
  for (const size_t i : line) losable += std::min(term(i) / sum, accuracy.accumulator);
  const auto length = static_cast<double>(line.size());
  return std::min(losable < 1 ? losable / (1 - losable) : INFINITY,
                  roundings_of(accuracy, length, length) * accuracy.accumulator);
}

void add_softmax_line(Bounds& bounds, const Accuracy& accuracy, const HostTensor& x,
                      const Positions& line) {
  const double largest = largest_of(x, line);
  const auto term = [&](size_t i) { return bounds[i].nearest; };
  // An error in an exponent scales the term.
  double sum = 0;
  double scaled_up = 0;
  double scaled_down = 0;
  for (const size_t i : line) {
    const double rounded_operand = (x.words[i] & 0xffff) != 0 ? 2 * std::abs(x.value(i)) : 0;
    const double shift = x.value(i) - largest;
    const double slack = accuracy.stage * (rounded_operand - 2 * shift) + accuracy.exponential;
    bounds[i] = {std::exp(shift), std::exp(shift - slack), std::exp(shift + slack)};
    sum += bounds[i].nearest;
    scaled_down += bounds[i].low;
    scaled_up += bounds[i].high;
  }
  const double lost = positive_sum_error(accuracy, line, sum, term);
  const double rounded = 1 + kStages * accuracy.stage + (accuracy.rough ? 0x1p-4 : 0);
  const double least_sum = scaled_down / (1 + lost) / rounded;
  const double greatest_sum = scaled_up * (1 + lost) * rounded;
  for (const size_t i : line) {
    const Bounded y = bounds[i];
    bounds[i] = widened({y.nearest / sum, y.low / greatest_sum, y.high / least_sum}, 0);
  }
}

struct StatisticsErrors {
  double mean;
  /// As for `positive_sum_error`.
  double squares;
  /// What cancellation adds, relative to the variance and epsilon together.
  double variance;
};

StatisticsErrors statistics_errors(const Accuracy& accuracy, const Step& step, const HostTensor& x,
                                   const Positions& set, const Moments& moments) {
  const auto count = static_cast<double>(set.size());
  const auto size = [&](size_t i) { return std::abs(x.value(i)); };
  const auto square = [&](size_t i) { return std::pow(x.value(i) - moments.mean, 2); };
  double sizes = 0;
  for (const size_t i : set) sizes += size(i);
  // Terms of both signs keep the running sum near count * mean, or near a random walk.
  const double reached =
      std::min(sizes / count, std::abs(moments.mean) + 4 * std::sqrt(moments.variance / count));
  const double mean_error =
      2 * accuracy.stage * sizes / count + positive_sum_error(accuracy, set, sizes, size) * reached;
  double cancelled = mean_error * mean_error;
  if (step.op == Op::group_norm) {
    // It sums over the rows that pad its last tile, and then takes their part out again.
    const auto pixels = static_cast<double>(x.shape[2]);
    cancelled += kStages * accuracy.stage * (std::ceil(pixels / 32) * 32 / pixels - 1) *
                 moments.mean * moments.mean;
  }
  return {mean_error, positive_sum_error(accuracy, set, count * moments.variance, square),
          kStages * accuracy.stage + cancelled / (moments.variance + step.epsilon)};
}

void add_norm_set(Bounds& bounds, const Accuracy& accuracy, const Step& step, Inputs inputs,
                  const Positions& set) {
  const HostTensor& x = *inputs[0];
  const Moments moments = moments_of(x, set);
  const StatisticsErrors errors = statistics_errors(accuracy, step, x, set, moments);
  const double deviation = std::sqrt(moments.variance + step.epsilon);
  // The result may be up to this many times too large, or too small.
  const double scale = std::sqrt((1 + errors.squares) / (1 - errors.variance)) *
                       (1 + kStages * accuracy.stage + (accuracy.rough ? 0x1p-3 : 0));
  const double squares =
      static_cast<double>(set.size()) * (moments.variance + moments.mean * moments.mean);
  const bool conditioned = errors.variance < 0.75 && is_ordinary(squares) && deviation > 0x1p-60;
  for (const size_t i : set) {
    const size_t channel = i % x.shape.back();
    const double weight = inputs.size() > 1 ? inputs[1]->value(channel) : 1;
    const double bias = inputs.size() > 1 ? inputs[2]->value(channel) : 0;
    const double scaled = weight * (x.value(i) - moments.mean) / deviation;
    const double shift = (errors.mean + accuracy.stage * std::abs(x.value(i))) / deviation;
    const auto [low, high] = std::minmax({scaled / scale, scaled * scale});
    const double error =
        std::abs(weight) * shift * scale + kStages * accuracy.stage * std::abs(bias);
    bounds[i] = widened({scaled + bias, low + bias, high + bias}, conditioned ? error : INFINITY);
  }
}

}  // namespace

Estimate estimate_sums(const Accuracy& accuracy, const Step& step, Inputs inputs) {
  const HostTensor& x = *inputs[0];
  if (step.op == Op::matmul) return estimate_matmul(accuracy, x, *inputs[1]);
  Estimate estimate;
  for_each_line(x.shape, wrap_dim(step.dim, x.shape), [&](const Positions& line) {
    Terms terms;
    Grain grain;
    for (const size_t i : line) {
      const double term = x.value(i);
      terms.sum += term;
      terms.size += std::abs(term);
      terms.squares += term * term;
      terms.peak = std::max(terms.peak, std::abs(terms.sum));
      terms.count += term != 0 ? 1 : 0;
      grain.add(x.words[i]);
    }
    const auto length = static_cast<double>(line.size());
    // A mean multiplies by a rounded reciprocal.
    const bool scales_exactly = step.op == Op::sum || std::has_single_bit(line.size());
    add_sum(estimate, accuracy, terms, length, step.op == Op::mean ? length : 1,
            scales_exactly && grain.bits <= kBitsMultiplied && adds_exactly(terms, grain.step));
  });
  return estimate;
}

Estimate estimate_softmax(const Accuracy& accuracy, const Step& step, const HostTensor& x) {
  Bounds bounds(x.words.size());
  for_each_line(x.shape, wrap_dim(step.dim, x.shape),
                [&](const Positions& line) { add_softmax_line(bounds, accuracy, x, line); });
  return {std::move(bounds)};
}

Estimate estimate_norm(const Accuracy& accuracy, const Step& step, Inputs inputs) {
  Bounds bounds(inputs[0]->words.size());
  for_each_norm_set(step, inputs[0]->shape, [&](const Positions& set) {
    add_norm_set(bounds, accuracy, step, inputs, set);
  });
  return {std::move(bounds)};
}

}  // namespace tilecheck::ref
