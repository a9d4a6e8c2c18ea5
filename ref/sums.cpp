// Ops whose results are sums. Adding k terms in float32, in any order, errs by at most about
// k units times the sum of their sizes.

#include "ref/bounds.hpp"
#include "ref/index.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

Bounded sum_over(const HostTensor& x, const Positions& line, double divisor) {
  double sum = 0;
  double size = 0;
  // Adding zero is exact.
  double terms = 0;
  for (const size_t i : line) {
    sum += x.value(i);
    terms += x.value(i) != 0 ? 1 : 0;
    if (std::isfinite(x.value(i))) size += std::abs(x.value(i));
  }
  const double error = (terms + 2) * kUnit * size;
  if (size + error > FLT_MAX) return Bounded::anything(sum / divisor);
  return Bounded::within(sum / divisor, error / divisor + FLT_TRUE_MIN);
}

/// Normalises one set of elements, whose channel is their index along the last dim.
void normalise_set(const Step& step, Inputs inputs, const Positions& set, BoundedTensor& result) {
  const HostTensor& x = *inputs[0];
  const auto count = static_cast<double>(set.size());
  const auto [mean, variance] = moments_of(x, set);
  const double divisor = variance + static_cast<float>(step.epsilon);
  const double scale = 1 / std::sqrt(divisor);

  const double drift = (count + 8) * kUnit;
  const double size = std::sqrt(variance + mean * mean);
  const double mean_error = drift * size + FLT_TRUE_MIN;
  const double divisor_error = drift * (variance + 2 * std::sqrt(variance) * size) +
                               mean_error * mean_error + kSmallestNormal;
  const double scale_error = divisor_error / divisor + 8 * kUnit;
  const bool ill_conditioned = scale_error > 0.5 || 4 * count * size * size > FLT_MAX;

  for (const size_t i : set) {
    const double weight = inputs.size() > 1 ? inputs[1]->value(i % x.shape.back()) : 1;
    const double bias = inputs.size() > 1 ? inputs[2]->value(i % x.shape.back()) : 0;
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

}  // namespace

double largest_of(const HostTensor& x, const Positions& line) {
  double largest = -INFINITY;
  for (const size_t i : line) {
    if (std::isnan(x.value(i))) return NAN;
    largest = std::max(largest, x.value(i));
  }
  return largest;
}

Moments moments_of(const HostTensor& x, const Positions& set) {
  const auto count = static_cast<double>(set.size());
  double mean = 0;
  double variance = 0;
  for (const size_t i : set) mean += x.value(i) / count;
  for (const size_t i : set) variance += (x.value(i) - mean) * (x.value(i) - mean) / count;
  return {mean, variance};
}

Expected bilinear(const HostTensor& x, Size2 scale) {
  const Shape shape{x.shape[0], x.shape[1] * scale.height, x.shape[2] * scale.width, x.shape[3]};
  BoundedTensor result(shape, x.dtype);
  size_t position = 0;
  for_each_index(shape, [&](const Index& index) {
    const auto centre = [](int64_t i, int64_t factor) {
      return (static_cast<double>(i) + 0.5) / static_cast<double>(factor) - 0.5;
    };
    const auto tent = [](double at, int64_t pixel) {
      return std::max(0.0, 1 - std::abs(at - static_cast<double>(pixel)));
    };
    double value = 0;
    double size = 0;
    for (int64_t h = index[1] / scale.height - 1; h <= index[1] / scale.height + 1; ++h) {
      for (int64_t w = index[2] / scale.width - 1; w <= index[2] / scale.width + 1; ++w) {
        const Index source{index[0], std::clamp<int64_t>(h, 0, x.shape[1] - 1),
                           std::clamp<int64_t>(w, 0, x.shape[2] - 1), index[3]};
        const double pixel = x.value(position_in(x.shape, source));
        value += pixel * tent(centre(index[1], scale.height), h) *
                 tent(centre(index[2], scale.width), w);
        size += std::abs(pixel);
      }
    }
    // Weights may come from float32 coordinates, whose error grows with the image.
    const double error =
        static_cast<double>(8 + 2 * (x.shape[1] + x.shape[2])) * kUnit * size + 8 * FLT_TRUE_MIN;
    result.set(position++,
               size <= FLT_MAX ? Bounded::within(value, error) : Bounded::anything(value));
  });
  return std::move(result).finish();
}

Expected reduce(const Step& step, const HostTensor& x) {
  const size_t axis = wrap_dim(step.dim, x.shape);
  Shape shape;
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (i != axis || step.keepdim) shape.push_back(i == axis ? 1 : x.shape[i]);
  }
  if (!is_float(x.dtype)) {
    HostTensor result{shape, x.dtype, {}};
    for_each_line(x.shape, axis, [&](const Positions& line) {
      int64_t sum = 0;
      for (const size_t i : line) sum += static_cast<int64_t>(x.value(i));
      result.words.push_back(static_cast<uint32_t>(
          step.op == Op::sum ? sum : static_cast<int64_t>(largest_of(x, line))));
    });
    return {stored(std::move(result))};
  }
  BoundedTensor result(shape, x.dtype);
  size_t position = 0;
  for_each_line(x.shape, axis, [&](const Positions& line) {
    const double divisor = step.op == Op::mean ? static_cast<double>(line.size()) : 1;
    result.set(position++, step.op == Op::max ? Bounded::exact(largest_of(x, line))
                                              : sum_over(x, line, divisor));
  });
  return std::move(result).finish();
}

Expected softmax(const HostTensor& x, int64_t dim) {
  BoundedTensor result(x.shape, x.dtype);
  if (x.words.empty()) return std::move(result).finish();
  for_each_line(x.shape, wrap_dim(dim, x.shape), [&](const Positions& line) {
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

Expected normalise(const Step& step, Inputs inputs) {
  const HostTensor& x = *inputs[0];
  BoundedTensor result(x.shape, x.dtype);
  for_each_norm_set(step, x.shape,
                    [&](const Positions& set) { normalise_set(step, inputs, set, result); });
  return std::move(result).finish();
}

}  // namespace tilecheck::ref
