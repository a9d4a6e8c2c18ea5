#include <numeric>

#include "ref/index.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

template <class Function>
HostTensor tabulate(const Shape& shape, DType dtype, const Function& word_at) {
  HostTensor result{shape, dtype, {}};
  result.words.reserve(element_count(shape));
  for_each_index(shape, [&](const Index& index) { result.words.push_back(word_at(index)); });
  return result;
}

uint32_t at(const HostTensor& x, const Index& index) {
  return x.words[position_in(x.shape, index)];
}

}  // namespace

HostTensor reshape(const HostTensor& x, Shape shape) {
  const int64_t product =
      std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
  for (int64_t& extent : shape) {
    if (extent == -1) extent = std::ssize(x.words) / -product;
  }
  return {shape, x.dtype, x.words};
}

HostTensor permute(const HostTensor& x, const Ints& dims) {
  std::vector<size_t> axes;
  Shape shape;
  for (const int64_t dim : dims) {
    axes.push_back(wrap_dim(dim, x.shape));
    shape.push_back(x.shape[axes.back()]);
  }
  return tabulate(shape, x.dtype, [&](const Index& index) {
    Index source{};
    for (size_t axis = 0; axis < axes.size(); ++axis) source[axes[axis]] = index[axis];
    return at(x, source);
  });
}

HostTensor transpose(const HostTensor& x, int64_t dim0, int64_t dim1) {
  if (x.shape.empty()) return x;
  Ints dims(x.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  std::swap(dims[wrap_dim(dim0, x.shape)], dims[wrap_dim(dim1, x.shape)]);
  return permute(x, dims);
}

HostTensor concat(Inputs inputs, int64_t dim) {
  Shape shape = inputs[0]->shape;
  const size_t axis = wrap_dim(dim, shape);
  shape[axis] = 0;
  for (const HostTensor* input : inputs) shape[axis] += input->shape[axis];
  HostTensor result{shape, inputs[0]->dtype, std::vector<uint32_t>(element_count(shape))};
  int64_t start = 0;
  for (const HostTensor* input : inputs) {
    for_each_index(input->shape, [&](const Index& index) {
      Index target = index;
      target[axis] += start;
      result.words[position_in(shape, target)] = at(*input, index);
    });
    start += input->shape[axis];
  }
  return result;
}

HostTensor slice(const HostTensor& x, const Step& step) {
  std::vector<Ints> taken(x.shape.size());
  Shape shape;
  for (size_t axis = 0; axis < taken.size(); ++axis) {
    const auto from_start = [&](int64_t index) {
      return index < 0 ? std::max<int64_t>(index + x.shape[axis], 0) : index;
    };
    const int64_t end = std::min(from_start(step.ends[axis]), x.shape[axis]);
    for (int64_t i = from_start(step.begins[axis]); i < end;
         i += step.step.empty() ? 1 : step.step[axis])
      taken[axis].push_back(i);
    shape.push_back(std::ssize(taken[axis]));
  }
  return tabulate(shape, x.dtype, [&](Index index) {
    for (size_t axis = 0; axis < taken.size(); ++axis) index[axis] = taken[axis][index[axis]];
    return at(x, index);
  });
}

HostTensor pad(const HostTensor& x, const std::vector<Padding>& padding, Scalar value) {
  Shape shape = x.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] += padding[axis].before + padding[axis].after;
  const uint32_t filler =
      is_float(x.dtype) ? as_word(value.real) : static_cast<uint32_t>(value.whole());
  return tabulate(shape, x.dtype, [&](Index index) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      index[axis] -= padding[axis].before;
      if (index[axis] < 0 || index[axis] >= x.shape[axis]) return filler;
    }
    return at(x, index);
  });
}

HostTensor repeat(const HostTensor& x, const Ints& counts) {
  Shape shape = counts;
  const size_t added = counts.size() - x.shape.size();
  for (size_t axis = 0; axis < x.shape.size(); ++axis) shape[added + axis] *= x.shape[axis];
  return tabulate(shape, x.dtype, [&](const Index& index) {
    Index source{};
    for (size_t axis = 0; axis < x.shape.size(); ++axis)
      source[axis] = index[added + axis] % x.shape[axis];
    return at(x, source);
  });
}

HostTensor repeat_interleave(const HostTensor& x, int64_t repeats, int64_t dim) {
  const size_t axis = wrap_dim(dim, x.shape);
  Shape shape = x.shape;
  shape[axis] *= repeats;
  return tabulate(shape, x.dtype, [&](Index index) {
    index[axis] /= repeats;
    return at(x, index);
  });
}

HostTensor where(const HostTensor& condition, const HostTensor& a, const HostTensor& b,
                 DType dtype) {
  const Shape shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape));
  return tabulate(shape, dtype, [&](const Index& index) {
    const HostTensor& chosen =
        condition.value(broadcast_position(condition.shape, index, shape.size())) != 0 ? a : b;
    return chosen.words[broadcast_position(chosen.shape, index, shape.size())];
  });
}

}  // namespace tilecheck::ref
