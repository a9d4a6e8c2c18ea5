// Turns each op's estimate into the results that a library may give. docs/accuracy.md explains.

#include "ref/tensix.hpp"

#include "ref/accuracy.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

/// From this length on, the worst case of a float32 sum says too little.
constexpr int64_t kLongSum = 4096;

HostTensor sizes_of(HostTensor x) {
  x.dtype = DType::float32;
  for (uint32_t& word : x.words) word = as_word(std::abs(as_float(word)));
  return x;
}

/// The ideal results, each off by at most `relative` times its entry in `sizes`.
Estimate within(const HostTensor& ideal, double relative, const HostTensor& sizes) {
  Estimate estimate;
  for (size_t i = 0; i < ideal.words.size(); ++i) {
    estimate.bounds.push_back(
        widened(Bounded::exact(ideal.value(i)), relative * std::abs(sizes.value(i))));
  }
  return estimate;
}

Estimate estimate_bilinear(const Accuracy& accuracy, const Step& step, const HostTensor& x) {
  const HostTensor sizes = sizes_of(x);
  const HostTensor ideal = unrounded(step, std::array{&x});
  Estimate estimate =
      within(ideal, accuracy.term + 4 * accuracy.stage, unrounded(step, std::array{&sizes}));
  // Coordinates advance in fixed point, with 16 bits after it. So a pixel whose weight should be 0
  // gets a little.
  const double stray = 0x1p-15 * static_cast<double>(ideal.shape[1] + ideal.shape[2]) *
                       as_float(std::ranges::max(sizes.words));
  for (Bounded& bounds : estimate.bounds) bounds = widened(bounds, stray);
  return estimate;
}

/// For the ops that only choose or convert values. One that bfloat16 lacks may lose its low bits.
Estimate estimate_choice(const Accuracy& accuracy, const HostTensor& ideal) {
  Estimate estimate{.is_rounded = true};
  for (size_t i = 0; i < ideal.words.size(); ++i) {
    const bool fits = !accuracy.rough && (ideal.words[i] & 0xffff) == 0;
    const double size = std::abs(ideal.value(i));
    estimate.bounds.push_back(
        widened(Bounded::exact(ideal.value(i)), fits ? 0 : ulp_at(size, accuracy.ulp)));
  }
  return estimate;
}

Estimate estimate_of(const Accuracy& accuracy, const Step& step, Inputs inputs,
                     const Shape& shape) {
  switch (family_of(step.op)) {
    case Family::unary:
    case Family::binary:
      return {.bounds = elementwise_bounds(accuracy, step, inputs, shape),
              .is_rounded = !accuracy.rough};
    case Family::softmax: return estimate_softmax(accuracy, step, *inputs[0]);
    case Family::layer_norm:
    case Family::group_norm: return estimate_norm(accuracy, step, inputs);
    case Family::upsample: return estimate_bilinear(accuracy, step, *inputs[0]);
    case Family::repeat_interleave_multiply: {
      const HostTensor ideal = unrounded(step, inputs);
      return within(ideal, 3 * accuracy.ulp, ideal);
    }
    default:
      if (step.op == Op::sum || step.op == Op::mean || step.op == Op::matmul)
        return estimate_sums(accuracy, step, inputs);
      return estimate_choice(accuracy, unrounded(step, inputs));
  }
}

Estimate exactly(const HostTensor& ideal) {
  Estimate estimate{.exact = std::vector(ideal.words.size(), true)};
  for (const uint32_t word : ideal.words) estimate.bounds.push_back(Bounded::exact(as_float(word)));
  return estimate;
}

/// The packer may round either way. An exact value that the dtype holds must stay as it is.
Expected packed(HostTensor nearest, Estimate estimate, bool moved) {
  const size_t count = estimate.bounds.size();
  std::vector<double> sizes(count);
  std::ranges::transform(estimate.bounds, sizes.begin(), &Bounded::size);
  const std::vector<double> spacing = spacings(sizes, nearest);
  const bool shares_exponents = is_block_float(nearest.dtype);
  Expected result{.nearest = std::move(nearest),
                  .low = std::vector<float>(count, NAN),
                  .high = std::vector<float>(count, NAN),
                  .zero_has_either_sign = !moved,
                  .overall = std::move(estimate.overall)};
  for (size_t i = 0; i < count; ++i) {
    const Bounded& bounds = estimate.bounds[i];
    const double kept = result.nearest.value(i);
    const bool is_exact = !estimate.exact.empty() && estimate.exact[i] && !bounds.is_anything() &&
                          (kept == bounds.nearest || std::isnan(kept));
    if (is_exact && (!shares_exponents || (moved && !std::isnan(spacing[i])))) continue;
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

/// A float may lose bits on its way to a register, and the conversion may round or truncate.
void loosen_float_to_integer(Arithmetic arithmetic, const HostTensor& x, Expected& expected) {
  for (size_t i = 0; i < x.words.size(); ++i) {
    const bool is_whole = x.value(i) == std::trunc(x.value(i));
    const bool is_sure = arithmetic == Arithmetic::tensix
                             ? is_whole || expected.nearest.dtype != DType::uint16
                             : is_whole && (x.words[i] & 0xffff) == 0;
    if (!is_sure) expected.leave_open(i);
  }
}

/// TT-NN clamps to these two dtypes, and wraps to the others.
void clamp_integers(const HostTensor& x, HostTensor& result) {
  if (result.dtype != DType::uint16 && result.dtype != DType::uint32) return;
  const double largest = result.dtype == DType::uint16 ? UINT16_MAX : UINT32_MAX;
  for (size_t i = 0; i < x.words.size(); ++i)
    result.words[i] = static_cast<uint32_t>(std::clamp(x.value(i), 0.0, largest));
}

bool is_all_ordinary(const HostTensor* x) {
  return !is_float(x->dtype) ||
         std::ranges::all_of(x->words, [](uint32_t word) { return is_ordinary(as_float(word)); });
}

/// Masks are applied by multiplying, so one infinity can spoil results that do not depend on it.
bool is_spoilt(const Step& step, Inputs inputs) {
  const Family family = family_of(step.op);
  return family != Family::unary && family != Family::binary && family != Family::typecast &&
         family != Family::where && !std::ranges::all_of(inputs, is_all_ordinary);
}

Expected on_tensix(Arithmetic arithmetic, const Step& step, Inputs inputs, Expected expected) {
  const DType dtype = expected.nearest.dtype;
  if (step.op == Op::typecast && !is_float(dtype)) {
    if (is_float(inputs[0]->dtype)) {
      loosen_float_to_integer(arithmetic, *inputs[0], expected);
    } else {
      clamp_integers(*inputs[0], expected.nearest);
    }
  }
  if (family_of(step.op) == Family::binary && !is_float(dtype) && dtype != inputs[0]->dtype)
    clamp_integers(evaluate(step, inputs, inputs[0]->dtype).nearest, expected.nearest);
  if (!is_float(dtype)) return expected;
  if (moves_data(step)) {
    if (!is_block_float(dtype) && step.op != Op::pad) return expected;
    return packed(std::move(expected.nearest), exactly(unrounded(step, inputs)), true);
  }
  if (is_spoilt(step, inputs)) {
    expected.unconstrained.assign(expected.nearest.words.size(), true);
    return expected;
  }
  Estimate estimate = estimate_of(accuracy_of(arithmetic, step, inputs, dtype), step, inputs,
                                  expected.nearest.shape);
  return packed(std::move(expected.nearest), std::move(estimate), false);
}

/// TT-NN defines `where` only for conditions of 0 and 1.
void open_odd_conditions(const HostTensor& condition, Expected& expected) {
  const HostTensor spread = broadcast(condition, expected.nearest.shape);
  for (size_t i = 0; i < spread.words.size(); ++i) {
    if (spread.value(i) != 0 && spread.value(i) != 1) expected.leave_open(i);
  }
}

bool is_long_float_sum(const Step& step, const HostTensor& x) {
  if (!is_float(x.dtype) || x.shape.empty()) return false;
  if (step.op == Op::matmul) return x.shape.back() >= kLongSum;
  return (step.op == Op::sum || step.op == Op::mean) &&
         x.shape[wrap_dim(step.dim, x.shape)] >= kLongSum;
}

/// Keeps what both bounds allow.
void tighten(Expected& expected, Expected estimated) {
  for (size_t i = 0; i < expected.low.size(); ++i) {
    if (estimated.is_open(i)) continue;
    const float exact = as_float(expected.nearest.words[i]);
    expected.low[i] = std::max(expected.low[i], std::fmin(estimated.low[i], exact));
    expected.high[i] = std::min(expected.high[i], std::fmax(estimated.high[i], exact));
  }
  expected.overall = std::move(estimated.overall);
}

}  // namespace

bool moves_data(const Step& step) {
  switch (family_of(step.op)) {
    case Family::placement:
    case Family::to_layout:
    case Family::reshape:
    case Family::permute:
    case Family::transpose:
    case Family::concat:
    case Family::slice:
    case Family::pad:
    case Family::repeat:
    case Family::repeat_interleave:
    case Family::convert_to_hwc:
    case Family::command: return true;
    case Family::upsample: return step.mode == UpsampleMode::nearest;
    default: return false;
  }
}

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
      for (size_t i = first; i < end; ++i)
        result[i] = is_ordinary(largest) ? ulp_at(largest, ulp) : NAN;
    }
  }
  return result;
}

HostTensor unrounded(const Step& step, Inputs inputs) {
  std::vector<HostTensor> wide;
  std::vector<const HostTensor*> pointers;
  wide.reserve(inputs.size());
  for (const HostTensor* input : inputs) {
    pointers.push_back(&wide.emplace_back(*input));
    if (is_float(input->dtype)) wide.back().dtype = DType::float32;
  }
  return evaluate(step, pointers, DType::float32).nearest;
}

Expected uploaded(Arithmetic arithmetic, HostTensor values) {
  if (arithmetic == Arithmetic::float32 || !is_block_float(values.dtype))
    return {stored(std::move(values))};
  // On some paths the values become bfloat16 first, and the device then packs them.
  Estimate estimate = within(values, 0x1p-7, values);
  return packed(stored(std::move(values)), std::move(estimate), false);
}

Expected evaluate(Arithmetic arithmetic, const Step& step, Inputs inputs, DType dtype) {
  Expected expected = evaluate(step, inputs, dtype);
  if (expected.nearest.words.empty()) return expected;
  if (arithmetic != Arithmetic::float32) {
    expected = on_tensix(arithmetic, step, inputs, std::move(expected));
    if (step.op == Op::where) open_odd_conditions(*inputs[0], expected);
  } else if (is_long_float_sum(step, *inputs[0]) && !is_spoilt(step, inputs)) {
    const Accuracy accuracy = accuracy_of(arithmetic, step, inputs, dtype);
    tighten(expected, packed(expected.nearest, estimate_sums(accuracy, step, inputs), false));
  }
  return expected;
}

}  // namespace tilecheck::ref
