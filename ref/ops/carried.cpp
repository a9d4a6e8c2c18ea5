// Bounds through results that nobody saw.

#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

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

class BuiltInReference : public Reference {
 public:
  BuiltInReference() { meaning_of({Op::neg}); }

  Expected expect(const Step& step, std::span<const Belief> inputs, size_t result,
                  const TensorType& type, Arithmetic arithmetic) const override {
    std::vector<const HostTensor*> centres(inputs.size());
    std::ranges::transform(inputs, centres.begin(), [](const Belief& x) { return x.centre.get(); });
    const Question question{step, centres, type.dtype, result};
    Expected expected = evaluate(question, arithmetic);
    const bool is_certain = std::ranges::all_of(inputs, [](const Belief& x) { return !x.radius; });
    if (!is_certain && !expected.nearest.words.empty()) allow_for_doubt(question, inputs, expected);
    return expected;
  }

 private:
  static void allow_for_doubt(const Question& question, std::span<const Belief> inputs,
                              Expected& expected) {
    std::vector<HostTensor> zeros;
    zeros.reserve(inputs.size());
    std::vector<const HostTensor*> radii;
    for (const auto& [centre, radius] : inputs) {
      if (!radius)
        zeros.push_back(
            {centre->shape, DType::float32, std::vector<uint32_t>(centre->words.size())});
      radii.push_back(radius ? radius.get() : &zeros.back());
    }
    const Meaning& meaning = meaning_of(question.step);
    const Movements movements = meaning.carry(question, radii, expected);
    if (is_float(question.dtype))
      return widen(expected, movements,
                   meaning.kind != Kind::moves || is_block_float(question.dtype));
    for (size_t i = 0; i < movements.size(); ++i) {
      if (!(movements[i] <= 2 * kSmallest)) expected.leave_open(i);
    }
  }
};

}  // namespace

const Reference& built_in_reference() {
  static const BuiltInReference reference;
  return reference;
}

Movements carry_alike(const Question& centres, Inputs radii, const Expected& /*expected*/) {
  return movements_in(unrounded(centres.with(radii)), 1);
}

Movements carry_sum(const Question& centres, Inputs radii, const Expected& /*expected*/) {
  return movements_in(unrounded(centres.with(radii)), 2);
}

Movements carry_product(const Question& centres, Inputs radii, const Expected& /*expected*/) {
  const HostTensor a = greatest_sizes(*centres.inputs[0], *radii[0]);
  const HostTensor b = greatest_sizes(*centres.inputs[1], *radii[1]);
  std::vector<const HostTensor*> with_b(radii.begin(), radii.end());
  with_b[1] = &b;
  Movements movements = movements_in(unrounded(centres.with(with_b)), 2);
  const HostTensor other = unrounded(centres.with(std::array{&a, radii[1]}));
  for (size_t i = 0; i < movements.size(); ++i) movements[i] += 2 * other.value(i);
  return movements;
}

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
    radius.words[i] =
        as_word(expected.is_open(i) || expected.ties.group_of.contains(i) ? INFINITY : distance);
    is_certain = is_certain && radius.words[i] == 0;
  }
  return {std::make_shared<const HostTensor>(std::move(expected.nearest)),
          is_certain ? nullptr : std::make_shared<const HostTensor>(std::move(radius))};
}

}  // namespace tilecheck::ref
