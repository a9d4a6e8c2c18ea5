#pragma once

#include <span>
#include <vector>

#include "case/step.hpp"

/// The compute kernels' arithmetic. Floats are worked in float32; integers wrap to `dtype` after
/// every op. `out` may be an operand. Each returns its work for the cost model.
namespace tilecheck {

double apply_unary(Op op, DType dtype, std::span<const uint32_t> in, std::span<uint32_t> out);
double apply_binary(Op op, DType dtype, std::span<const uint32_t> a, std::span<const uint32_t> b,
                    std::span<uint32_t> out);
/// `scalar` is the two words of `scalar_args`.
double apply_scalar(Op op, DType dtype, std::span<const uint32_t> a,
                    std::span<const uint32_t> scalar, std::span<uint32_t> out);
double convert(DType from, DType to, std::span<const uint32_t> in, std::span<uint32_t> out);

uint32_t scalar_lane(Scalar scalar, DType dtype);
/// The lane, then an integer's upper half.
std::vector<uint32_t> scalar_args(Scalar scalar, DType dtype);

}  // namespace tilecheck
