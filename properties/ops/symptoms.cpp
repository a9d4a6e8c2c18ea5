#include "properties/ops/symptoms.hpp"

#include <cmath>

#include "case/tensor_type.hpp"
#include "case/whole_units.hpp"

namespace tilecheck {
namespace {

bool shares_an_exponent_with_padding(const HostTensor& block_floats, int64_t position) {
  constexpr int64_t kGroup = 16;
  const int64_t width = extent_from_end(block_floats.shape, 1);
  return position % width >= width / kGroup * kGroup;
}

}  // namespace

// A larger exponent leaves multiples of a coarser step, each within that step of its right value.
bool has_the_exponent_of_padding(const ref::Expected& expected, const HostTensor& got) {
  if (!is_block_float(got.dtype)) return false;
  for (int64_t i = 0; i < std::ssize(got.words); ++i) {
    if (expected.accepts(i, got.words[i])) continue;
    if (!shares_an_exponent_with_padding(got, i)) return false;
    const double seen = got.value(i);
    const double error = std::abs(seen - expected.nearest.value(i));
    if (!std::isfinite(error) || std::fmod(seen, std::exp2(std::ceil(std::log2(error)))) != 0)
      return false;
  }
  return true;
}

SharedTensor with_infinite_padding(const HostTensor& tensor) {
  if (!is_block_float(tensor.dtype)) return nullptr;
  HostTensor filled = tensor;
  for (int64_t i = 0; i < std::ssize(filled.words); ++i) {
    if (shares_an_exponent_with_padding(filled, i)) filled.words[i] = 0;
  }
  return filled == tensor ? nullptr : std::make_shared<const HostTensor>(std::move(filled));
}

Symptom symptom_of_shape(const HostTensor& right, const HostTensor& got) {
  if (got.shape == right.shape)
    return is_block_float(right.dtype) && got.dtype == DType::bfloat16 ? Symptom::lost_block_float
                                                                       : Symptom::none;
  if (got.shape.size() != right.shape.size()) return Symptom::none;
  for (size_t i = 0; i < got.shape.size(); ++i) {
    const bool is_padded =
        i + 2 >= got.shape.size() && got.shape[i] == round_up(right.shape[i], kDefaultTile.width);
    if (got.shape[i] != right.shape[i] && !is_padded) return Symptom::none;
  }
  return Symptom::padded_shape;
}

}  // namespace tilecheck
