#include "ref/ops/measured.hpp"

#include <algorithm>
#include <cmath>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

constexpr double kBfloat16Rounding = 0x1p-8;
/// The matrix unit cuts a float32 operand to ten bits after the point.
constexpr double kTf32Rounding = 0x1p-11;
/// With room for an order of addition, or a library's function, that loses a few bits.
constexpr double kFloat32Rounding = 0x1p-20;
/// Of the largest input. A library's own float32 steps may cancel, as in the tail of gelu.
constexpr double kFloat32Floor = 0x1p-22;
/// One element may be off by this many times its scatter.
constexpr double kScatters = 6;
/// Whole terms whose squares add up to this have partial sums that bfloat16 holds.
constexpr double kMostExactSquares = 256;

bool works_in_float32(Inputs inputs) {
  return std::ranges::none_of(
      inputs, [](const HostTensor* x) { return is_float(x->dtype) && x->dtype != DType::float32; });
}

bool works_in_float32(const MeasuredCall& call) {
  return works_in_float32(call.inputs) && !call.measurement.accuracy.in_bfloat16;
}

/// Small whole numbers, which a multiplier takes in full at any fidelity.
bool holds_exact_data(const HostTensor* x) {
  for (size_t i = 0; is_float(x->dtype) && i < x->words.size(); ++i) {
    if (!(std::abs(x->value(i)) <= 8) || x->value(i) != std::trunc(x->value(i))) return false;
  }
  return true;
}

double largest_float(Inputs inputs) {
  double largest = 0;
  for (const HostTensor* x : inputs) {
    for (size_t i = 0; is_float(x->dtype) && i < x->words.size(); ++i)
      largest = is_ordinary(x->value(i)) ? std::max(largest, std::abs(x->value(i))) : INFINITY;
  }
  return largest;
}

/// By what factors a long sum errs more than its rounded inputs explain.
struct Growth {
  double scatter;
  double lean;
};

Growth growth_of(const MeasuredCall& call) {
  const bool on_tensix = call.arithmetic != Arithmetic::float32;
  // The matrix unit rounds once for a face of 16, and plain sums are mostly kept in float32.
  double roundings = static_cast<double>(call.measurement.products) / (on_tensix ? 16 : 1) +
                     static_cast<double>(call.measurement.terms) / 256;
  if (works_in_float32(call)) roundings /= 16;
  // At its usual fidelity it also drops an operand's last bits.
  const bool drops_bits = on_tensix && call.measurement.products > 0;
  return {(drops_bits ? 2 : 1) + std::sqrt(roundings) / 3, (drops_bits ? 4 : 1) + roundings / 2};
}

HostTensor nearest_of(const MeasuredResult& result, DType dtype) {
  HostTensor nearest{result.shape, dtype, std::vector<uint32_t>(result.values.size())};
  std::ranges::transform(result.values, nearest.words.begin(), [&](double value) {
    return is_float(dtype) ? as_word(static_cast<float>(value))
                           : static_cast<uint32_t>(static_cast<int64_t>(value));
  });
  return stored(std::move(nearest));
}

/// An integer that a rounding can change, such as the place of a near tie, may have any value.
Expected whole_numbers(const MeasuredResult& result, DType dtype) {
  Expected expected{.nearest = nearest_of(result, dtype), .zero_has_either_sign = true};
  for (size_t i = 0; i < result.scatter.size(); ++i) {
    if (result.scatter[i] != 0 || result.lean[i] != 0) expected.leave_open(i);
  }
  return expected;
}

Estimate estimate_measured(const MeasuredCall& call, const MeasuredResult& result, DType dtype) {
  const StatedAccuracy& stated = call.measurement.accuracy;
  const double unit =
      works_in_float32(call) ? rounding_unit(call.inputs, call.arithmetic) : kBfloat16Rounding;
  const double ulp = works_in_float32(call) && dtype == DType::float32 ? 0x1p-23 : 0x1p-7;
  const double largest = largest_float(call.inputs);
  const bool is_sampled = !result.scatter.empty();
  const bool has_sums = call.measurement.products + call.measurement.terms > 0;
  const bool may_be_exact = is_sampled && has_sums && call.measurement.only_adds &&
                            stated.rtol == 0 && stated.atol == 0 &&
                            std::ranges::all_of(call.inputs, holds_exact_data);
  const Growth growth = growth_of(call);
  Estimate estimate{.is_rounded = true};
  for (size_t i = 0; i < result.values.size(); ++i) {
    const double value = result.values[i];
    // Terms whose squares add up to S scatter by at least the unit times the root of S / 3.
    if (may_be_exact && value == std::trunc(value) &&
        3 * std::pow(result.scatter[i] / unit, 2) + std::abs(value) <= kMostExactSquares) {
      estimate.add(Bounded::exact(value), 0, 0, true);
      continue;
    }
    double bias =
        stated.ulps * ulp_at(std::abs(value), ulp) + stated.rtol * std::abs(value) + stated.atol;
    double scatter = 0;
    if (is_sampled) {
      bias += stated.roundings * (growth.lean * result.lean[i] + kFloat32Floor * largest);
      scatter = stated.roundings * growth.scatter * result.scatter[i];
    }
    estimate.add(widened(Bounded::exact(value), bias + kScatters * scatter), bias + 2 * scatter,
                 bias + scatter);
  }
  if (!is_sampled) estimate.overall = {};
  return estimate;
}

}  // namespace

double rounding_unit(Inputs inputs, Arithmetic arithmetic) {
  if (!works_in_float32(inputs)) return kBfloat16Rounding;
  return arithmetic == Arithmetic::float32 ? kFloat32Rounding : kTf32Rounding;
}

Expected expected_of(const MeasuredCall& call, size_t result, DType dtype) {
  const MeasuredResult& measured = call.measurement.results.at(result);
  if (!measured.is_integer && !is_float(dtype)) dtype = DType::float32;
  if (!is_block_float(dtype) && measured.is_integer) return whole_numbers(measured, dtype);
  Expected exact{nearest_of(measured, dtype)};
  // A block float may be rounded either way, whatever the op.
  if (!is_block_float(dtype) && call.is_exact) return exact;
  Estimate estimate = estimate_measured(call, measured, dtype);
  return packed(std::move(exact), std::move(estimate));
}

}  // namespace tilecheck::ref
