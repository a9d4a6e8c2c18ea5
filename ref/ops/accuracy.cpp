#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

constexpr double kBfloat16Ulp = 0x1p-7;
constexpr double kFloat32Ulp = 0x1p-23;
/// The matrix unit cuts a float32 operand to ten bits after the point.
constexpr double kTf32Ulp = 0x1p-10;
/// At the lowest fidelity the multiplier takes 5 bits of one operand and 7 of the other.
constexpr double kRoughestProduct = 0x1p-4 + 0x1p-6;

/// With room for an order of addition that the estimate does not foresee.
constexpr Accuracy kLongFloat32Sums{.stage = 0x1p-20, .term = 0x1p-23, .accumulator = 0x1p-20};

Accuracy approximate_tensix(const Adder& adder) {
  return {.ulp = kBfloat16Ulp,
          .rough = true,
          .stage = kBfloat16Ulp,
          .term = adder.multiplies ? kRoughestProduct : kBfloat16Ulp,
          .accumulator = kBfloat16Ulp,
          .terms_per_rounding = 16,
          .exponential = 0x1.8p-4};
}

Accuracy tensix_in_float32(const Adder& adder) {
  return {.ulp = kFloat32Ulp,
          .stage = adder.keeps_float32 ? kFloat32Ulp : kTf32Ulp,
          .term = adder.keeps_float32 ? kFloat32Ulp : 2 * kTf32Ulp,
          .accumulator = kFloat32Ulp,
          .exponential = 0x1p-8};
}

Accuracy tensix_in_bfloat16(const Adder& adder, Inputs inputs) {
  Accuracy accuracy{.ulp = kBfloat16Ulp,
                    .stage = kBfloat16Ulp / 2,
                    .term = kBfloat16Ulp / 2,
                    .accumulator = kFloat32Ulp,
                    .exponential = 0x1.8p-5};
  if (adder.multiplies) {
    const bool low_fidelity =
        std::ranges::all_of(inputs.first(std::min<size_t>(inputs.size(), 2)),
                            [](const HostTensor* x) { return is_block_float(x->dtype); });
    accuracy.term = low_fidelity ? kRoughestProduct : 0x1p-6;
  }
  if (adder.terms_per_rounding > 0) {
    accuracy.accumulator = kBfloat16Ulp / 2;
    accuracy.terms_per_rounding = adder.terms_per_rounding;
  }
  return accuracy;
}

}  // namespace

Accuracy accuracy_of(Arithmetic arithmetic, const Adder& adder, const Question& question) {
  if (arithmetic == Arithmetic::float32) return kLongFloat32Sums;
  if (arithmetic == Arithmetic::tensix_approximate) return approximate_tensix(adder);
  const auto is_narrow = [](const HostTensor* x) {
    return is_float(x->dtype) && x->dtype != DType::float32;
  };
  return question.dtype == DType::float32 && std::ranges::none_of(question.inputs, is_narrow)
             ? tensix_in_float32(adder)
             : tensix_in_bfloat16(adder, question.inputs);
}

}  // namespace tilecheck::ref
