// Turns an op's meaning into the results that each arithmetic may give. docs/accuracy.md explains.

#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

/// From this many terms on, the worst case of a float32 sum says too little.
constexpr int64_t kLongSum = 4096;

/// Moved values keep their bits. Only a block float in a new group, or a pad value that the dtype
/// lacks, is rounded, and that may go either way.
Expected moved(const Question& question, Expected expected) {
  const bool shares_exponents = is_block_float(question.dtype);
  if (!shares_exponents && !question.step.gives("value")) return expected;
  const HostTensor ideal = unrounded(question);
  std::vector<double> sizes(ideal.words.size());
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = std::abs(ideal.value(i));
  const std::vector<double> spacing = spacings(sizes, expected.nearest);
  expected.low.assign(sizes.size(), NAN);
  expected.high.assign(sizes.size(), NAN);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool is_kept = expected.nearest.value(i) == ideal.value(i) || std::isnan(ideal.value(i));
    if (std::isnan(spacing[i]) && (shares_exponents || !is_kept)) expected.leave_open(i);
    if (is_kept) continue;
    expected.low[i] = static_cast<float>(ideal.value(i) - spacing[i]);
    expected.high[i] = static_cast<float>(ideal.value(i) + spacing[i]);
  }
  return expected;
}

bool has_only_ordinary_values(Inputs inputs) {
  return std::ranges::all_of(inputs, [](const HostTensor* x) {
    return !is_float(x->dtype) || std::ranges::all_of(x->words, is_ordinary, as_float);
  });
}

Expected estimated(Arithmetic arithmetic, const Meaning& meaning, const Question& question,
                   Expected exact) {
  Estimate estimate = meaning.estimate(accuracy_of(arithmetic, meaning.adder, question), question,
                                       exact.nearest.shape);
  return packed(std::move(exact), std::move(estimate));
}

Expected on_tensix(Arithmetic arithmetic, const Meaning& meaning, const Question& question,
                   Expected expected) {
  if (meaning.kind == Kind::mixes && !has_only_ordinary_values(question.inputs)) {
    expected.unconstrained.assign(expected.nearest.words.size(), true);
  } else if (is_float(question.dtype)) {
    expected = meaning.kind == Kind::moves
                   ? moved(question, std::move(expected))
                   : estimated(arithmetic, meaning, question, std::move(expected));
  }
  if (meaning.ttnn_rule != nullptr) meaning.ttnn_rule(arithmetic, question, expected);
  return expected;
}

/// A long sum must meet its estimate as well as its worst case.
Expected in_float32(const Meaning& meaning, const Question& question, Expected expected) {
  if (meaning.terms == nullptr || !is_float(question.dtype) || meaning.terms(question) < kLongSum ||
      !has_only_ordinary_values(question.inputs))
    return expected;
  Expected likely = estimated(Arithmetic::float32, meaning, question, {expected.nearest});
  for (size_t i = 0; i < expected.low.size(); ++i) {
    if (likely.is_open(i)) continue;
    const float exact = as_float(expected.nearest.words[i]);
    expected.low[i] = std::max(expected.low[i], std::fmin(likely.low[i], exact));
    expected.high[i] = std::min(expected.high[i], std::fmax(likely.high[i], exact));
  }
  expected.overall = std::move(likely.overall);
  return expected;
}

}  // namespace

Expected packed(Expected exact, Estimate estimate) {
  const size_t count = estimate.bounds.size();
  std::vector<double> sizes(count);
  std::ranges::transform(estimate.bounds, sizes.begin(), &Bounded::size);
  const std::vector<double> spacing = spacings(sizes, exact.nearest);
  const bool shares_exponents = is_block_float(exact.nearest.dtype);
  Expected result{.nearest = std::move(exact.nearest),
                  .low = std::vector<float>(count, NAN),
                  .high = std::vector<float>(count, NAN),
                  .zero_has_either_sign = true,
                  .overall = std::move(estimate.overall)};
  for (size_t i = 0; i < count; ++i) {
    const Bounded& bounds = estimate.bounds[i];
    const bool must_be_kept = !estimate.exact.empty() && estimate.exact[i] &&
                              !bounds.is_anything() && result.nearest.value(i) == bounds.nearest;
    if (must_be_kept && !shares_exponents) continue;
    if (std::isnan(spacing[i])) {
      result.leave_open(i);
      continue;
    }
    const double rounding = shares_exponents || !estimate.is_rounded ? spacing[i] : 0;
    result.low[i] = static_cast<float>(bounds.low - rounding);
    result.high[i] = static_cast<float>(bounds.high + rounding);
    if (result.overall.ideal.empty()) continue;
    result.overall.spread[i] += static_cast<float>(spacing[i]);
    result.overall.bias[i] += static_cast<float>(spacing[i]);
  }
  return result;
}

Expected evaluate(const Question& question, Arithmetic arithmetic) {
  const Meaning& meaning = meaning_of(question.step);
  Expected expected = meaning.exact(question);
  if (expected.nearest.words.empty()) return expected;
  if (arithmetic == Arithmetic::float32) return in_float32(meaning, question, std::move(expected));
  return on_tensix(arithmetic, meaning, question, std::move(expected));
}

Expected uploaded(Arithmetic arithmetic, HostTensor values) {
  if (arithmetic == Arithmetic::float32 || !is_block_float(values.dtype))
    return {stored(std::move(values))};
  // On some paths the values become bfloat16 first, and the device then packs them.
  Estimate estimate = within(values, 0x1p-7, values);
  return packed({stored(std::move(values))}, std::move(estimate));
}

}  // namespace tilecheck::ref
