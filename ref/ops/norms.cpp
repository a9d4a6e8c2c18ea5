// softmax and the norms, which scale each element by statistics of a set.

#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

template <class Visitor>
void for_each_softmax_line(const Question& question, const Visitor& visit) {
  const Shape& shape = question.x().shape;
  if (element_count(shape) > 0)
    for_each_line(shape, wrap_dim(question.step.integer("dim"), shape), visit);
}

/// Calls `visit` with the positions of each set that a norm takes its statistics over. The norms of
/// rows are group_norm with one group, on images of one pixel.
template <class Visitor>
void for_each_norm_set(const Step& step, const Shape& shape, const Visitor& visit) {
  const int64_t channels = shape.back();
  const int64_t pixels = step.op == Op::group_norm ? shape[2] : 1;
  const int64_t group_size =
      step.op == Op::group_norm ? channels / step.integer("num_groups") : channels;
  Positions set;
  for (int64_t image = 0, end = element_count(shape); image < end; image += pixels * channels) {
    for (int64_t first = 0; first < channels; first += group_size) {
      set.clear();
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (int64_t channel = first; channel < first + group_size; ++channel)
          set.push_back(image + pixel * channels + channel);
      }
      visit(set);
    }
  }
}

/// rms_norm takes the mean to be 0.
bool centres(const Step& step) { return step.op == Op::layer_norm || step.op == Op::group_norm; }

struct Moments {
  double mean;
  double variance;
};

Moments moments_of(const Step& step, const HostTensor& x, const Positions& set) {
  const auto count = static_cast<double>(set.size());
  double mean = 0;
  double variance = 0;
  for (const size_t i : set) mean += centres(step) ? x.value(i) / count : 0;
  for (const size_t i : set) variance += (x.value(i) - mean) * (x.value(i) - mean) / count;
  return {mean, variance};
}

Expected softmax(const Question& question) {
  const HostTensor& x = question.x();
  BoundedTensor result(x.shape, x.dtype);
  for_each_softmax_line(question, [&](const Positions& line) {
    const double largest = largest_of(x, line);
    double sum = 0;
    for (const size_t i : line) sum += std::exp(x.value(i) - largest);
    for (const size_t i : line) {
      const double value = std::exp(x.value(i) - largest) / sum;
      // Rounding the exponent's argument scales the result; past 128 the result has underflowed.
      const double units =
          2 * static_cast<double>(line.size()) + 2 * std::min(largest - x.value(i), 128.0) + 32;
      result.set(i, Bounded::within(value, units * kUnit * value + kSmallestNormal));
    }
  });
  return std::move(result).finish();
}

/// Normalises one set of elements, whose channel is their index along the last dim.
void normalise_set(const Step& step, Inputs inputs, const Positions& set, BoundedTensor& result) {
  const HostTensor& x = *inputs[0];
  const auto count = static_cast<double>(set.size());
  const auto [mean, variance] = moments_of(step, x, set);
  const double divisor = variance + static_cast<float>(step.real("epsilon"));
  const double scale = 1 / std::sqrt(divisor);

  const double drift = (count + 8) * kUnit;
  const double size = std::sqrt(variance + mean * mean);
  const double mean_error = (centres(step) ? drift * size : 0) + FLT_TRUE_MIN;
  const double divisor_error = drift * (variance + 2 * std::sqrt(variance) * size) +
                               mean_error * mean_error + kSmallestNormal;
  const double scale_error = divisor_error / divisor + 8 * kUnit;
  const bool ill_conditioned = scale_error > 0.5 || 4 * count * size * size > FLT_MAX;

  for (const size_t i : set) {
    const double weight = inputs.size() > 1 ? inputs[1]->value(i % x.shape.back()) : 1;
    const double bias = inputs.size() > 2 ? inputs[2]->value(i % x.shape.back()) : 0;
    const double value = (x.value(i) - mean) * scale * weight + bias;
    // The size of the terms where the op is folded into x * a + b.
    const double folded =
        std::abs(weight) * scale * (std::abs(x.value(i)) + std::abs(mean)) + std::abs(bias);
    const double error =
        2 * std::abs(weight) * scale * mean_error + std::abs(value - bias) * scale_error +
        8 * kUnit * folded +
        FLT_TRUE_MIN * (4 + std::abs(weight) + std::abs(x.value(i)) + std::abs(mean));
    const bool open = ill_conditioned || std::isinf(weight) || 2 * folded > FLT_MAX ||
                      std::abs(weight) * scale > FLT_MAX;
    result.set(i, open ? Bounded::anything(value) : Bounded::within(value, error));
  }
}

Expected normalise(const Question& question) {
  BoundedTensor result(question.x().shape, question.dtype);
  for_each_norm_set(question.step, question.x().shape, [&](const Positions& set) {
    normalise_set(question.step, question.inputs, set, result);
  });
  return std::move(result).finish();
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
  const double mean_error = centres(step)
                                ? 2 * accuracy.stage * sizes / count +
                                      positive_sum_error(accuracy, set, sizes, size) * reached
                                : 0;
  double cancelled = mean_error * mean_error;
  if (step.op == Op::group_norm) {
    // It sums over the rows that pad its last tile, and then takes their part out again.
    const auto pixels = static_cast<double>(x.shape[2]);
    cancelled += kStages * accuracy.stage * (std::ceil(pixels / 32) * 32 / pixels - 1) *
                 moments.mean * moments.mean;
  }
  return {mean_error, positive_sum_error(accuracy, set, count * moments.variance, square),
          kStages * accuracy.stage + cancelled / (moments.variance + step.real("epsilon"))};
}

void add_norm_set(Bounds& bounds, const Accuracy& accuracy, const Step& step, Inputs inputs,
                  const Positions& set) {
  const HostTensor& x = *inputs[0];
  const Moments moments = moments_of(step, x, set);
  const StatisticsErrors errors = statistics_errors(accuracy, step, x, set, moments);
  const double deviation = std::sqrt(moments.variance + step.real("epsilon"));
  // The result may be up to this many times too large, or too small.
  const double scale = std::sqrt((1 + errors.squares) / (1 - errors.variance)) *
                       (1 + kStages * accuracy.stage + (accuracy.rough ? 0x1p-3 : 0));
  const double squares =
      static_cast<double>(set.size()) * (moments.variance + moments.mean * moments.mean);
  const bool conditioned = errors.variance < 0.75 && is_ordinary(squares) && deviation > 0x1p-60;
  for (const size_t i : set) {
    const size_t channel = i % x.shape.back();
    const double weight = inputs.size() > 1 ? inputs[1]->value(channel) : 1;
    const double bias = inputs.size() > 2 ? inputs[2]->value(channel) : 0;
    const double scaled = weight * (x.value(i) - moments.mean) / deviation;
    const double shift = (errors.mean + accuracy.stage * std::abs(x.value(i))) / deviation;
    const auto [low, high] = std::minmax({scaled / scale, scaled * scale});
    const double error =
        std::abs(weight) * shift * scale + kStages * accuracy.stage * std::abs(bias);
    bounds[i] = widened({scaled + bias, low + bias, high + bias}, conditioned ? error : INFINITY);
  }
}

Estimate estimate_softmax(const Accuracy& accuracy, const Question& question, const Shape& shape) {
  Bounds bounds(element_count(shape));
  for_each_softmax_line(question, [&](const Positions& line) {
    add_softmax_line(bounds, accuracy, question.x(), line);
  });
  return {std::move(bounds)};
}

Estimate estimate_norm(const Accuracy& accuracy, const Question& question, const Shape& shape) {
  Bounds bounds(element_count(shape));
  for_each_norm_set(question.step, shape, [&](const Positions& set) {
    add_norm_set(bounds, accuracy, question.step, question.inputs, set);
  });
  return {std::move(bounds)};
}

Movements carry_softmax(const Question& question, Inputs radii, const Expected& expected) {
  Movements movements(radii[0]->words.size());
  for_each_softmax_line(question, [&](const Positions& line) {
    const double factor = std::expm1(2 * largest_of(*radii[0], line));
    for (const size_t i : line) movements[i] = factor * (expected.high[i] + kSmallest);
  });
  return movements;
}

Movements carry_norm(const Question& question, Inputs radii, const Expected& /*expected*/) {
  const Step& step = question.step;
  const HostTensor& x = *question.inputs[0];
  Movements movements(x.words.size());
  for_each_norm_set(step, x.shape, [&](const Positions& set) {
    const auto [mean, variance] = moments_of(step, x, set);
    const double deviation = std::sqrt(variance + step.real("epsilon"));
    // Neither the mean nor the deviation moves further than the elements do.
    const double shift = largest_of(*radii[0], set) / deviation;
    for (const size_t i : set) {
      const double normal = std::abs(x.value(i) - mean) / deviation;
      const double moved = shift < 0.5 ? shift * (2 + normal) / (1 - shift) : INFINITY;
      movements[i] = moved;
      if (question.inputs.size() == 1) continue;
      const size_t channel = i % x.shape.back();
      movements[i] = moved * std::abs(question.inputs[1]->value(channel)) +
                     (normal + moved) * radii[1]->value(channel) +
                     (radii.size() > 2 ? radii[2]->value(channel) : 0);
    }
  });
  return movements;
}

}  // namespace

Meanings norm_meanings() {
  return {{"softmax", {Kind::mixes, softmax, carry_softmax, estimate_softmax}},
          {"layer_norm", {Kind::mixes, normalise, carry_norm, estimate_norm}},
          {"rms_norm", {Kind::mixes, normalise, carry_norm, estimate_norm}},
          {"group_norm",
           {Kind::mixes, normalise, carry_norm, estimate_norm, {.terms_per_rounding = 64}}}};
}

}  // namespace tilecheck::ref
