#include "ref/reference.hpp"

#include <cmath>

#include "ref/ops.hpp"

namespace tilecheck::ref {

bool Expected::accepts(size_t position, uint32_t word) const {
  if (word == nearest.words[position] || is_open(position)) return true;
  if (!is_float(nearest.dtype)) return false;
  const float value = as_float(word);
  if (std::isnan(value)) return std::isnan(as_float(nearest.words[position]));
  if (zero_has_either_sign && value == as_float(nearest.words[position])) return true;
  return !low.empty() && value >= low[position] && value <= high[position];
}

Expected evaluate(const Step& step, Inputs inputs, DType dtype) {
  const HostTensor& x = *inputs[0];
  const auto exactly = [](HostTensor values) { return Expected{stored(std::move(values))}; };
  switch (family_of(step.op)) {
    case Family::typecast: return typecast(x, dtype);
    case Family::reshape: return exactly(reshape(x, step.shape));
    case Family::permute: return exactly(permute(x, step.dims));
    case Family::transpose: return exactly(transpose(x, step.dim0, step.dim1));
    case Family::convert_to_hwc: return exactly(transpose(x, 2, 3));
    case Family::concat: return exactly(concat(inputs, step.dim));
    case Family::slice: return exactly(slice(x, step));
    case Family::pad: return exactly(pad(x, step.padding, step.value));
    case Family::repeat: return exactly(repeat(x, step.repeat_counts));
    case Family::repeat_interleave: return exactly(repeat_interleave(x, step.repeats, step.dim));
    case Family::repeat_interleave_multiply: return repeat_interleave_multiply(x, *inputs[1], step);
    case Family::upsample:
      if (step.mode == UpsampleMode::bilinear) return bilinear(x, step.scale);
      return exactly(
          repeat_interleave(repeat_interleave(x, step.scale.height, 1), step.scale.width, 2));
    case Family::unary: return unary(step.op, x);
    case Family::binary: return binary(step, inputs, dtype);
    case Family::where: return exactly(where(x, *inputs[1], *inputs[2], dtype));
    case Family::reduction: return reduce(step, x);
    case Family::softmax: return softmax(x, step.dim);
    case Family::layer_norm:
    case Family::group_norm: return normalise(step, inputs);
    case Family::matmul: return matmul(x, *inputs[1]);
    default: return {x};
  }
}

}  // namespace tilecheck::ref
