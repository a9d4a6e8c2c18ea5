#include "ref/carried.hpp"

#include "ref/accuracy.hpp"
#include "ref/ops.hpp"
#include "ref/tensix.hpp"

namespace tilecheck::ref {
namespace {

/// How far each exact result moves, at most, when the inputs move within their radii.
using Movements = std::vector<double>;

Movements movements_in(const HostTensor& tensor, double factor) {
  Movements movements(tensor.words.size());
  for (size_t i = 0; i < movements.size(); ++i) movements[i] = factor * tensor.value(i);
  return movements;
}

HostTensor greatest_sizes(const HostTensor& centre, const HostTensor& radius) {
  HostTensor sizes = radius;
  for (size_t i = 0; i < sizes.words.size(); ++i)
    sizes.words[i] = as_word(static_cast<float>(std::abs(centre.value(i)) + radius.value(i)));
  return sizes;
}

Movements through_product(const Step& step, Inputs centres, Inputs radii) {
  const HostTensor a = greatest_sizes(*centres[0], *radii[0]);
  const HostTensor b = greatest_sizes(*centres[1], *radii[1]);
  Movements movements = movements_in(unrounded(step, std::array{radii[0], &b}), 2);
  const HostTensor other = unrounded(step, std::array{&a, radii[1]});
  for (size_t i = 0; i < movements.size(); ++i) movements[i] += 2 * other.value(i);
  return movements;
}

Movements through_elementwise(const Step& step, Inputs centres, Inputs radii, const Shape& shape) {
  Movements movements;
  for (const Bounded& y : elementwise_bounds({}, step, centres, shape, radii))
    movements.push_back(std::max(y.high - y.nearest, y.nearest - y.low));
  return movements;
}

Movements through_softmax(const Step& step, const HostTensor& radius, const Expected& expected) {
  Movements movements(radius.words.size());
  for_each_line(radius.shape, wrap_dim(step.dim, radius.shape), [&](const Positions& line) {
    const double factor = std::expm1(2 * largest_of(radius, line));
    for (const size_t i : line) movements[i] = factor * (expected.high[i] + kSmallest);
  });
  return movements;
}

Movements through_norm(const Step& step, Inputs centres, Inputs radii) {
  const HostTensor& x = *centres[0];
  Movements movements(x.words.size());
  for_each_norm_set(step, x.shape, [&](const Positions& set) {
    const auto [mean, variance] = moments_of(x, set);
    const double deviation = std::sqrt(variance + step.epsilon);
    // Neither the mean nor the deviation moves further than the elements do.
    const double shift = largest_of(*radii[0], set) / deviation;
    for (const size_t i : set) {
      const double normal = std::abs(x.value(i) - mean) / deviation;
      const double moved = shift < 0.5 ? shift * (2 + normal) / (1 - shift) : INFINITY;
      movements[i] = moved;
      if (centres.size() == 1) continue;
      const size_t channel = i % x.shape.back();
      movements[i] = moved * std::abs(centres[1]->value(channel)) +
                     (normal + moved) * radii[1]->value(channel) + radii[2]->value(channel);
    }
  });
  return movements;
}

Movements through_where(const Step& step, Inputs centres, Inputs radii, const Shape& shape) {
  Movements movements =
      movements_in(unrounded(step, std::array{centres[0], radii[1], radii[2]}), 1);
  const HostTensor doubt = broadcast(*radii[0], shape);
  for (size_t i = 0; i < movements.size(); ++i) {
    if (doubt.value(i) > 0) movements[i] = INFINITY;
  }
  return movements;
}

Movements movements_of(Step step, Inputs centres, Inputs radii, const Expected& expected) {
  switch (family_of(step.op)) {
    case Family::unary:
    case Family::binary: return through_elementwise(step, centres, radii, expected.nearest.shape);
    case Family::where: return through_where(step, centres, radii, expected.nearest.shape);
    case Family::matmul:
    case Family::repeat_interleave_multiply: return through_product(step, centres, radii);
    case Family::softmax: return through_softmax(step, *radii[0], expected);
    case Family::layer_norm:
    case Family::group_norm: return through_norm(step, centres, radii);
    default: break;
  }
  // The rest move, choose or add values, and so do the same to the radii. A sum's own bound may
  // rest on its terms being whole, so it gets as much again for rounding.
  step.value = {};
  return movements_in(unrounded(step, radii), step.op == Op::sum || step.op == Op::mean ? 2 : 1);
}

void widen(Expected& expected, const Movements& movements, bool rounds_again) {
  const size_t count = movements.size();
  const HostTensor& nearest = expected.nearest;
  expected.low.resize(count, NAN);
  expected.high.resize(count, NAN);
  std::vector<double> sizes(count);
  for (size_t i = 0; i < count; ++i) {
    expected.low[i] = std::fmin(expected.low[i], as_float(nearest.words[i]));
    expected.high[i] = std::fmax(expected.high[i], as_float(nearest.words[i]));
    sizes[i] = std::max(-expected.low[i], expected.high[i]) + movements[i];
  }
  const std::vector<double> spacing = spacings(sizes, nearest);
  for (size_t i = 0; i < count; ++i) {
    if (movements[i] == 0 && !is_block_float(nearest.dtype)) continue;
    // An op's own error grows a little with its result.
    const double slack = rounds_again ? 1.125 * movements[i] + 2 * spacing[i] : movements[i];
    if (!is_ordinary(slack) || std::isnan(spacing[i])) expected.leave_open(i);
    expected.low[i] = static_cast<float>(expected.low[i] - slack);
    expected.high[i] = static_cast<float>(expected.high[i] + slack);
    if (expected.overall.ideal.empty()) continue;
    expected.overall.spread[i] += static_cast<float>(slack);
    expected.overall.bias[i] += static_cast<float>(slack);
  }
}

}  // namespace

Belief belief_of(Expected expected) {
  const HostTensor& centre = expected.nearest;
  HostTensor radius{centre.shape, DType::float32, std::vector<uint32_t>(centre.words.size())};
  bool is_certain = true;
  for (size_t i = 0; i < radius.words.size(); ++i) {
    float distance = 0;
    if (const float value = as_float(centre.words[i]); !expected.low.empty())
      distance = std::fmax(0.0F, std::fmax(expected.high[i] - value, value - expected.low[i]));
    // A computed zero may have either sign.
    if (is_float(centre.dtype) && centre.value(i) == 0 &&
        expected.accepts(i, centre.words[i] ^ 1U << 31))
      distance = std::max(distance, FLT_TRUE_MIN);
    radius.words[i] = as_word(expected.is_open(i) ? INFINITY : distance);
    is_certain = is_certain && radius.words[i] == 0;
  }
  return {std::make_shared<const HostTensor>(std::move(expected.nearest)),
          is_certain ? nullptr : std::make_shared<const HostTensor>(std::move(radius))};
}

Expected evaluate_believed(Arithmetic arithmetic, const Step& step, std::span<const Belief> inputs,
                           DType dtype) {
  std::vector<const HostTensor*> centres;
  for (const Belief& input : inputs) centres.push_back(input.centre.get());
  Expected expected = evaluate(arithmetic, step, centres, dtype);
  if (std::ranges::all_of(inputs, [](const Belief& input) { return !input.radius; }) ||
      expected.nearest.words.empty())
    return expected;

  std::vector<HostTensor> zeros;
  zeros.reserve(inputs.size());
  std::vector<const HostTensor*> radii;
  for (const auto& [centre, radius] : inputs) {
    if (!radius)
      zeros.push_back({centre->shape, DType::float32, std::vector<uint32_t>(centre->words.size())});
    radii.push_back(radius ? radius.get() : &zeros.back());
  }
  const Movements movements = movements_of(step, centres, radii, expected);
  if (is_float(dtype)) {
    widen(expected, movements, !moves_data(step) || is_block_float(dtype));
    return expected;
  }
  for (size_t i = 0; i < movements.size(); ++i) {
    if (!(movements[i] <= 2 * kSmallest)) expected.leave_open(i);
  }
  return expected;
}

}  // namespace tilecheck::ref
