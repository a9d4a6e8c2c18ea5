#include <algorithm>
#include <numeric>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

/// Seen from an axis, a tensor is `outer` lists of slices, each slice `inner` neighbouring
/// elements.
int64_t outer_count(const Shape& shape, size_t axis) {
  return element_count(std::span(shape).first(axis));
}
int64_t inner_count(const Shape& shape, size_t axis) {
  return element_count(std::span(shape).subspan(axis + 1));
}

/// Slice `i` of the result along `axis` is slice `source_of(i)` of `x`, as in `numpy.take`.
template <class Function>
HostTensor take(const HostTensor& x, size_t axis, int64_t extent, const Function& source_of) {
  Shape shape = x.shape;
  shape[axis] = extent;
  if (element_count(shape) == 0) return {shape, x.dtype, {}};
  Ints sources(extent);
  for (int64_t i = 0; i < extent; ++i) sources[i] = source_of(i);
  HostTensor result{shape, x.dtype, std::vector<uint32_t>(element_count(shape))};
  const int64_t inner = inner_count(shape, axis);
  uint32_t* next = result.words.data();
  for (int64_t list = 0, lists = outer_count(shape, axis); list < lists; ++list) {
    const uint32_t* slices = &x.words[list * x.shape[axis] * inner];
    for (const int64_t source : sources) {
      for (int64_t i = 0; i < inner; ++i) *next++ = slices[source * inner + i];
    }
  }
  return result;
}

HostTensor reshape(const Question& question) {
  const HostTensor& x = question.x();
  Shape shape = question.step.shape;
  const int64_t product =
      std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
  for (int64_t& extent : shape) {
    if (extent == -1) extent = std::ssize(x.words) / -product;
  }
  return {shape, x.dtype, x.words};
}

HostTensor permute(const HostTensor& x, const Ints& dims) {
  HostTensor result{{}, x.dtype, std::vector<uint32_t>(x.words.size())};
  for (const int64_t dim : dims) result.shape.push_back(x.shape[wrap_dim(dim, x.shape)]);
  if (x.words.empty()) return result;
  // The positions in `x` of the result's elements, built up an axis at a time from the last.
  Ints positions{0};
  positions.reserve(x.words.size());
  for (size_t axis = dims.size(); axis-- > 0;) {
    const int64_t stride = inner_count(x.shape, wrap_dim(dims[axis], x.shape));
    const size_t slice = positions.size();
    positions.resize(slice * result.shape[axis]);
    for (size_t i = slice; i < positions.size(); ++i) positions[i] = positions[i - slice] + stride;
  }
  for (size_t i = 0; i < positions.size(); ++i) result.words[i] = x.words[positions[i]];
  return result;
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
  if (result.words.empty()) return result;
  const int64_t inner = inner_count(shape, axis);
  auto next = result.words.begin();
  for (int64_t list = 0, lists = outer_count(shape, axis); list < lists; ++list) {
    for (const HostTensor* input : inputs) {
      const int64_t length = input->shape[axis] * inner;
      next = std::copy_n(input->words.begin() + list * length, length, next);
    }
  }
  return result;
}

HostTensor slice(const Question& question) {
  HostTensor x = question.x();
  const Ints& strides = question.step.list("step");
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    const auto from_start = [&](int64_t index) {
      return index < 0 ? std::max<int64_t>(index + x.shape[axis], 0) : index;
    };
    Ints taken;
    const int64_t end = std::min(from_start(question.step.list("ends")[axis]), x.shape[axis]);
    for (int64_t i = from_start(question.step.list("begins")[axis]); i < end;
         i += strides.empty() ? 1 : strides[axis])
      taken.push_back(i);
    x = take(x, axis, std::ssize(taken), [&](int64_t i) { return taken[i]; });
  }
  return x;
}

HostTensor pad(const Question& question) {
  HostTensor x = question.x();
  const Ints& padding = question.step.list("padding");
  const uint32_t filler = word_of(question.step.scalar("value").value(), x.dtype);
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    const auto border = [&](int64_t extent) {
      Shape shape = x.shape;
      shape[axis] = extent;
      return HostTensor{shape, x.dtype, std::vector(element_count(shape), filler)};
    };
    const HostTensor before = border(padding[2 * axis]);
    const HostTensor after = border(padding[2 * axis + 1]);
    x = concat(std::array{&before, &std::as_const(x), &after}, static_cast<int64_t>(axis));
  }
  return x;
}

HostTensor piece(const Question& question) {
  const size_t axis = wrap_dim(question.step.integer("dim"), question.x().shape);
  const int64_t size = question.step.integer("split_size");
  const int64_t first = static_cast<int64_t>(question.result) * size;
  return take(question.x(), axis, std::min(size, question.x().shape[axis] - first),
              [&](int64_t i) { return first + i; });
}

HostTensor nearest(const Question& question) {
  const Ints& scale = question.step.list("scale");
  return repeat_interleave(repeat_interleave(question.x(), scale[0], 1), scale[1], 2);
}

/// The padding itself is never in doubt.
Movements carry_pad(const Question& centres, Inputs radii, const Expected& expected) {
  Step step = centres.step;
  step.set("value", Scalar{});
  return carry_alike({step, radii, centres.dtype}, radii, expected);
}

/// `move` gives values that are not yet narrowed to their dtype.
template <class Move>
Meaning moving(Move /*move*/) {
  return {Kind::moves, [](const Question& question) { return Expected{stored(Move{}(question))}; },
          carry_alike};
}

}  // namespace

HostTensor repeat(HostTensor x, const Ints& counts) {
  x.shape.insert(x.shape.begin(), counts.size() - x.shape.size(), 1);
  // An empty result must not be reached by way of a huge one.
  if (std::ranges::count(counts, 0) > 0) x.words.clear();
  for (size_t axis = counts.size(); axis-- > 0;) {
    const int64_t extent = x.shape[axis];
    if (x.words.empty() || counts[axis] == 1) {
      x.shape[axis] *= counts[axis];
    } else {
      x = take(x, axis, extent * counts[axis], [&](int64_t i) { return i % extent; });
    }
  }
  return x;
}

HostTensor repeat_interleave(const HostTensor& x, int64_t repeats, int64_t dim) {
  const size_t axis = wrap_dim(dim, x.shape);
  return take(x, axis, x.shape[axis] * repeats, [&](int64_t i) { return i / repeats; });
}

HostTensor broadcast(HostTensor x, const Shape& shape) {
  Ints counts = shape;
  for (size_t back = 1; back <= x.shape.size(); ++back) {
    if (extent_from_end(x.shape, back) != 1) counts[counts.size() - back] = 1;
  }
  return repeat(std::move(x), counts);
}

Meanings movement_meanings() {
  using Q = const Question&;
  static const Meaning bilinear = bilinear_meaning();
  const Meaning copy{Kind::moves, [](Q q) { return Expected{q.x()}; }, carry_alike};
  Meaning padding = moving([](Q q) { return pad(q); });
  padding.carry = carry_pad;
  Meaning upsample = moving([](Q q) { return nearest(q); });
  upsample.other_mode = &bilinear;
  return {{"placement", copy},
          {"to_layout", copy},
          {"reshape", moving([](Q q) { return reshape(q); })},
          {"permute", moving([](Q q) { return permute(q.x(), q.step.list("dims")); })},
          {"transpose", moving([](Q q) {
             return transpose(q.x(), q.step.integer("dim0"), q.step.integer("dim1"));
           })},
          {"convert_to_hwc", moving([](Q q) { return transpose(q.x(), 2, 3); })},
          {"concat", moving([](Q q) { return concat(q.inputs, q.step.integer("dim")); })},
          {"split", moving([](Q q) { return piece(q); })},
          {"slice", moving([](Q q) { return slice(q); })},
          {"pad", padding},
          {"repeat", moving([](Q q) { return repeat(q.x(), q.step.list("repeats")); })},
          {"repeat_interleave", moving([](Q q) {
             return repeat_interleave(q.x(), q.step.integer("repeats"), q.step.integer("dim"));
           })},
          {"upsample", upsample}};
}

}  // namespace tilecheck::ref
