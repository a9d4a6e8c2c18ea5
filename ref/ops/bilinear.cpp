#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

Expected bilinear(const Question& question) {
  const HostTensor& x = question.x();
  const Size2 scale{question.step.list("scale")[0], question.step.list("scale")[1]};
  const Shape shape{x.shape[0], x.shape[1] * scale.height, x.shape[2] * scale.width, x.shape[3]};
  BoundedTensor result(shape, x.dtype);
  size_t position = 0;
  for_each_index(shape, [&](const Coordinates& index) {
    const auto centre = [](int64_t i, int64_t factor) {
      return (static_cast<double>(i) + 0.5) / static_cast<double>(factor) - 0.5;
    };
    const auto tent = [](double at, int64_t pixel) {
      return std::max(0.0, 1 - std::abs(at - static_cast<double>(pixel)));
    };
    double value = 0;
    double size = 0;
    for (int64_t h = index[1] / scale.height - 1; h <= index[1] / scale.height + 1; ++h) {
      for (int64_t w = index[2] / scale.width - 1; w <= index[2] / scale.width + 1; ++w) {
        const Coordinates source{index[0], std::clamp<int64_t>(h, 0, x.shape[1] - 1),
                                 std::clamp<int64_t>(w, 0, x.shape[2] - 1), index[3]};
        const double pixel = x.value(position_in(x.shape, source));
        value += pixel * tent(centre(index[1], scale.height), h) *
                 tent(centre(index[2], scale.width), w);
        size += std::abs(pixel);
      }
    }
    // Weights may come from float32 coordinates, whose error grows with the image.
    const double error =
        static_cast<double>(8 + 2 * (x.shape[1] + x.shape[2])) * kUnit * size + 8 * FLT_TRUE_MIN;
    result.set(position++,
               size <= FLT_MAX ? Bounded::within(value, error) : Bounded::anything(value));
  });
  return std::move(result).finish();
}

Estimate estimate_bilinear(const Accuracy& accuracy, const Question& question, const Shape& shape) {
  HostTensor sizes = question.x();
  for (uint32_t& word : sizes.words) word = as_word(std::abs(as_float(word)));
  Estimate estimate = within(unrounded(question), accuracy.term + 4 * accuracy.stage,
                             unrounded(question.with(std::array{&std::as_const(sizes)})));
  // Coordinates advance in fixed point, with 16 bits after it. So a pixel whose weight should be 0
  // gets a little.
  const double stray =
      0x1p-15 * static_cast<double>(shape[1] + shape[2]) * as_float(std::ranges::max(sizes.words));
  for (Bounded& bounds : estimate.bounds) bounds = widened(bounds, stray);
  return estimate;
}

}  // namespace

Meaning bilinear_meaning() {
  return {Kind::mixes, bilinear, carry_alike, estimate_bilinear, {.multiplies = true}};
}

}  // namespace tilecheck::ref
