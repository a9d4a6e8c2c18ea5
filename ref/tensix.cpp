// Bounds for a Tensix core under TT-NN's default settings. docs/backends.md gives the reasons.

#include "ref/tensix.hpp"

#include <algorithm>

#include "ref/bounds.hpp"
#include "ref/index.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

/// Working registers hold bfloat16, and some writes to them truncate.
constexpr double kRegister = 0x1p-7;
/// At the lowest fidelity the multiplier takes 5 bits of one operand and 7 of the other.
constexpr double kProduct = 0x1p-4 + 0x1p-6;
/// Functions are short polynomials or tables with no stated accuracy. We ask for four good bits.
constexpr double kFunction = 0x1p-4;
/// A sum goes back to a register once for each face, of this many terms.
constexpr double kTermsPerRounding = 16;
/// Above this an intermediate may overflow, and infinities do not follow IEEE 754.
constexpr double kLargest = 0x1p120;
/// Denormals become zero, in intermediates too.
constexpr double kSmallest = 0x1p-120;

using Bounds = std::vector<Bounded>;

bool is_ordinary(double value) { return std::abs(value) <= kLargest; }
double size_of(const Bounded& x) { return std::max(std::abs(x.low), std::abs(x.high)); }

Bounded widened(const Bounded& x, double error) {
  if (!is_ordinary(x.low) || !is_ordinary(x.high) || !is_ordinary(error))
    return Bounded::anything(x.nearest);
  return {x.nearest, x.low - error - kSmallest, x.high + error + kSmallest};
}

Bounded in_register(double value) {
  return widened(Bounded::exact(value), kRegister * std::abs(value));
}

Bounded hull(double nearest, std::initializer_list<double> others) {
  if (!is_ordinary(nearest) || !std::ranges::all_of(others, is_ordinary))
    return Bounded::anything(nearest);
  return {nearest, std::min(nearest, std::min(others)), std::max(nearest, std::max(others))};
}

Bounded apply(Op op, const Bounded& x) {
  const double nearest = real_unary(op, x.nearest);
  if (x.is_anything()) return Bounded::anything(nearest);
  const Bounded y = hull(nearest, {real_unary(op, x.low), real_unary(op, x.high),
                                   real_unary(op, turning_point(op, x.low, x.high))});
  switch (op) {
    case Op::relu:
    case Op::neg:
    case Op::abs: return y;
    case Op::exp:
    case Op::sqrt:
    case Op::reciprocal:
      return widened(y, kFunction * size_of(y));
      // Its default is three straight lines, and the first gives 0.906 at 1, for 0.762.
    case Op::tanh: return widened(y, 0.15);
    default: return widened(y, kFunction * std::max(size_of(y), 1.0));
  }
}

Bounded apply(Op op, const Bounded& a, const Bounded& b) {
  const double nearest = real_binary(op, a.nearest, b.nearest);
  if (a.is_anything() || b.is_anything() || (op == Op::divide && b.low <= 0 && b.high >= 0))
    return Bounded::anything(nearest);
  const Bounded y =
      hull(nearest, {real_binary(op, a.low, b.low), real_binary(op, a.low, b.high),
                     real_binary(op, a.high, b.low), real_binary(op, a.high, b.high)});
  if (op == Op::add || op == Op::subtract) return widened(y, kRegister * (size_of(a) + size_of(b)));
  return widened(y, (op == Op::divide ? kFunction : kRegister) * size_of(y));
}

Bounds binary_bounds(const Step& step, Inputs inputs, const Shape& shape) {
  const HostTensor a = broadcast(*inputs[0], shape);
  const HostTensor b = step.scalar ? HostTensor{} : broadcast(*inputs[1], shape);
  Bounds bounds;
  for (size_t i = 0; i < a.words.size(); ++i) {
    Bounded value = in_register(a.value(i));
    if (step.input_a_activation) value = apply(*step.input_a_activation, value);
    value = apply(step.op, value, in_register(step.scalar ? step.scalar->real : b.value(i)));
    for (const Op activation : step.activations) value = apply(activation, value);
    bounds.push_back(value);
  }
  return bounds;
}

template <class Function>
HostTensor mapped(const HostTensor& x, const Function& function) {
  HostTensor result{x.shape, DType::float32, x.words};
  for (size_t i = 0; i < x.words.size(); ++i)
    result.words[i] = as_word(static_cast<float>(function(x.value(i))));
  return result;
}

/// The op on the sizes of its inputs. For a sum, that is the sum of the sizes of its terms.
HostTensor on_sizes(const Step& step, Inputs inputs) {
  std::vector<HostTensor> sizes;
  std::vector<const HostTensor*> pointers;
  sizes.reserve(inputs.size());
  for (const HostTensor* input : inputs)
    pointers.push_back(&sizes.emplace_back(mapped(*input, [](double x) { return std::abs(x); })));
  return evaluate(step, pointers, DType::float32).nearest;
}

double sum_error(int64_t terms) {
  return kRegister * (4 + static_cast<double>(terms) / kTermsPerRounding);
}

double largest_size(const HostTensor& x) {
  double largest = 0;
  for (size_t i = 0; i < x.words.size(); ++i) largest = std::max(largest, std::abs(x.value(i)));
  return largest;
}

int64_t extent_along(const HostTensor& x, int64_t dim) {
  return x.shape.empty() ? 1 : x.shape[wrap_dim(dim, x.shape)];
}

/// A norm divides by the spread, so the error of its mean counts in units of that.
std::vector<double> norm_errors(const Step& step, Inputs inputs) {
  const HostTensor& x = *inputs[0];
  const int64_t channels = x.shape.back();
  const int64_t pixels = step.op == Op::group_norm ? x.shape[2] : 1;
  const int64_t group_size = channels / step.num_groups;
  const auto set_of = [&](int64_t i) {
    return i / (pixels * channels) * step.num_groups + i % channels / group_size;
  };
  const auto count = static_cast<double>(pixels * group_size);
  std::vector<double> means(x.words.size() / (pixels * group_size));
  std::vector<double> variances(means.size());
  for (int64_t i = 0; i < std::ssize(x.words); ++i) means[set_of(i)] += x.value(i) / count;
  for (int64_t i = 0; i < std::ssize(x.words); ++i)
    variances[set_of(i)] += std::pow(x.value(i) - means[set_of(i)], 2) / count;
  std::vector<double> errors;
  for (int64_t i = 0; i < std::ssize(x.words); ++i) {
    const double mean = means[set_of(i)];
    const double square = variances[set_of(i)] + mean * mean;
    const double spread = std::sqrt(variances[set_of(i)] + step.epsilon);
    const double drift = sum_error(pixels * group_size) * std::sqrt(square) / spread;
    const double normal = std::abs(x.value(i) - mean) / spread;
    const double weight = inputs.size() > 1 ? std::abs(inputs[1]->value(i % channels)) : 1;
    const double bias = inputs.size() > 1 ? std::abs(inputs[2]->value(i % channels)) : 0;
    const bool conditioned = drift < 0.5 && is_ordinary(count * square);
    errors.push_back(conditioned ? weight * (drift + normal * (drift + 2 * kFunction)) +
                                       2 * kRegister * bias
                                 : INFINITY);
  }
  return errors;
}

/// For the ops that mix many elements into each result.
std::vector<double> mixing_errors(const Step& step, Inputs inputs, const HostTensor& ideal) {
  const HostTensor& x = *inputs[0];
  const auto scaled = [](const HostTensor& sizes, double factor) {
    std::vector<double> errors(sizes.words.size());
    for (size_t i = 0; i < errors.size(); ++i) errors[i] = factor * sizes.value(i);
    return errors;
  };
  switch (step.op) {
    case Op::sum:
    case Op::mean: return scaled(on_sizes(step, inputs), sum_error(extent_along(x, step.dim)));
    case Op::matmul: return scaled(on_sizes(step, inputs), kProduct + sum_error(x.shape.back()));
    case Op::upsample: return scaled(on_sizes(step, inputs), kProduct + sum_error(4));
    case Op::softmax:
      // An error in an exponent scales both the numerator and the sum.
      return scaled(ideal, 3 * kFunction + sum_error(extent_along(x, step.dim)) +
                               std::expm1(4 * kRegister * largest_size(x)));
    case Op::layer_norm:
    case Op::group_norm: return norm_errors(step, inputs);
    default: return scaled(mapped(ideal, [](double y) { return std::abs(y); }), 3 * kRegister);
  }
}

bool is_all_ordinary(const HostTensor* x) {
  return !is_float(x->dtype) ||
         std::ranges::all_of(x->words, [](uint32_t word) { return is_ordinary(as_float(word)); });
}

Bounds arithmetic_bounds(const Step& step, Inputs inputs, const HostTensor& ideal) {
  const Family family = family_of(step.op);
  if (family == Family::binary) return binary_bounds(step, inputs, ideal.shape);
  Bounds bounds;
  if (family == Family::unary || family == Family::typecast) {
    for (size_t i = 0; i < ideal.words.size(); ++i) {
      const Bounded x = in_register(inputs[0]->value(i));
      bounds.push_back(family == Family::unary ? apply(step.op, x) : x);
    }
    return bounds;
  }
  // Masks are applied by multiplying, so one infinity can spoil results that do not depend on it.
  const bool ordinary = std::ranges::all_of(inputs, is_all_ordinary);
  const std::vector<double> errors = mixing_errors(step, inputs, ideal);
  for (size_t i = 0; i < errors.size(); ++i)
    bounds.push_back(widened(Bounded::exact(ideal.value(i)), ordinary ? errors[i] : INFINITY));
  return bounds;
}

/// The spacing of the dtype's values around each element, or NaN where an infinity may set it.
std::vector<double> spacings(const Bounds& bounds, const HostTensor& like) {
  const size_t width = extent_from_end(like.shape, 1);
  const size_t sharing = is_block_float(like.dtype) ? 16 : 1;
  int bits = like.dtype == DType::bfloat4_b ? 2 : 6;
  if (sharing == 1) bits = 7;
  std::vector<double> result;
  for (size_t i = 0; i < bounds.size(); ++i) {
    const size_t first = i - i % width % sharing;
    double largest = kSmallest;
    for (size_t j = first; j < std::min(first + sharing, i - i % width + width); ++j)
      largest = is_ordinary(size_of(bounds[j])) ? std::max(largest, size_of(bounds[j])) : INFINITY;
    result.push_back(is_ordinary(largest) ? std::ldexp(1.0, std::ilogb(largest) - bits) : NAN);
  }
  return result;
}

/// The packer may round either way. Moved data that the dtype holds exactly must stay bit-exact.
Expected packed(HostTensor nearest, const Bounds& bounds, bool moved) {
  const std::vector<double> spacing = spacings(bounds, nearest);
  const size_t count = bounds.size();
  Expected result{std::move(nearest), std::vector<float>(count, NAN),
                  std::vector<float>(count, NAN)};
  for (size_t i = 0; i < count; ++i) {
    const double kept = result.nearest.value(i);
    const bool exact = kept == bounds[i].nearest || std::isnan(kept);
    if (moved && exact && !(is_block_float(result.nearest.dtype) && std::isnan(spacing[i])))
      continue;
    if (std::isnan(spacing[i])) {
      result.unconstrained.resize(count);
      result.unconstrained[i] = true;
    } else {
      result.low[i] = static_cast<float>(bounds[i].low - spacing[i]);
      result.high[i] = static_cast<float>(bounds[i].high + spacing[i]);
    }
  }
  return result;
}

/// A float may lose bits on its way to a register, and the conversion may round or truncate.
Expected to_integers(const HostTensor& x, Expected expected) {
  expected.unconstrained.resize(x.words.size());
  for (size_t i = 0; i < x.words.size(); ++i) {
    if (x.value(i) != std::trunc(x.value(i)) || (x.words[i] & 0xffff) != 0)
      expected.unconstrained[i] = true;
  }
  return expected;
}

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

}  // namespace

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

Expected evaluate(Arithmetic arithmetic, const Step& step, Inputs inputs, DType dtype) {
  Expected expected = evaluate(step, inputs, dtype);
  if (arithmetic == Arithmetic::float32 || expected.nearest.words.empty()) return expected;
  if (step.op == Op::typecast && is_float(inputs[0]->dtype) && !is_float(dtype))
    return to_integers(*inputs[0], std::move(expected));
  if (!is_float(dtype)) return expected;
  const HostTensor ideal = unrounded(step, inputs);
  if (!moves_data(step))
    return packed(std::move(expected.nearest), arithmetic_bounds(step, inputs, ideal), false);
  Bounds bounds;
  for (size_t i = 0; i < ideal.words.size(); ++i) bounds.push_back(Bounded::exact(ideal.value(i)));
  return packed(std::move(expected.nearest), bounds, true);
}

}  // namespace tilecheck::ref
