#include "ref/accuracy.hpp"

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

Accuracy approximate_tensix(Op op) {
  const bool multiplies = op == Op::matmul || op == Op::upsample;
  return {.ulp = kBfloat16Ulp,
          .rough = true,
          .stage = kBfloat16Ulp,
          .term = multiplies ? kRoughestProduct : kBfloat16Ulp,
          .accumulator = kBfloat16Ulp,
          .terms_per_rounding = 16,
          .exponential = 0x1.8p-4};
}

Accuracy tensix_in_float32(Op op) {
  // Only reductions avoid the matrix unit.
  const bool reduces = family_of(op) == Family::reduction;
  return {.ulp = kFloat32Ulp,
          .stage = reduces ? kFloat32Ulp : kTf32Ulp,
          .term = reduces ? kFloat32Ulp : 2 * kTf32Ulp,
          .accumulator = kFloat32Ulp,
          .exponential = 0x1p-8};
}

Accuracy tensix_in_bfloat16(Op op, Inputs inputs) {
  Accuracy accuracy{.ulp = kBfloat16Ulp,
                    .stage = kBfloat16Ulp / 2,
                    .term = kBfloat16Ulp / 2,
                    .accumulator = kFloat32Ulp,
                    .exponential = 0x1.8p-5};
  if (op == Op::matmul || op == Op::upsample) {
    const bool low_fidelity =
        std::ranges::all_of(inputs, [](const HostTensor* x) { return is_block_float(x->dtype); });
    accuracy.term = low_fidelity ? kRoughestProduct : 0x1p-6;
  }
  if (op == Op::matmul || op == Op::group_norm) {
    accuracy.accumulator = kBfloat16Ulp / 2;
    accuracy.terms_per_rounding = op == Op::matmul ? 16 : 64;
  }
  return accuracy;
}

}  // namespace

Accuracy accuracy_of(Arithmetic arithmetic, const Step& step, Inputs inputs, DType result) {
  if (arithmetic == Arithmetic::float32) return kLongFloat32Sums;
  if (arithmetic == Arithmetic::tensix_approximate) return approximate_tensix(step.op);
  const auto is_narrow = [](const HostTensor* x) {
    return is_float(x->dtype) && x->dtype != DType::float32;
  };
  return result == DType::float32 && std::ranges::none_of(inputs, is_narrow)
             ? tensix_in_float32(step.op)
             : tensix_in_bfloat16(step.op, inputs);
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

}  // namespace tilecheck::ref
