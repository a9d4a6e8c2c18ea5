#include <algorithm>
#include <numeric>

#include "case/rules.hpp"
#include "tensix/ops/lines.hpp"
#include "tensix/ops/ops.hpp"
#include "tensix/ops/sweep.hpp"

namespace tilecheck::ops {
namespace {

using Accumulate = std::function<void(const Stretch&)>;

void reduce(const OpCall& call, const Accumulate& accumulate) {
  launch_blocks(call, name_of(call.step.op), {}, [&] {
    unsigned axes = call.input_shape().empty() ? 1 : 0;
    for (size_t i = 0; i < call.input_shape().size(); ++i)
      axes |= reduces_axis(call.step, call.input_shape(), i) ? 1U << i : 0;
    return sweep_along(call, {.axes = axes, .accumulate = accumulate});
  });
}

void sum(const OpCall& call) {
  reduce(call, [floats = is_float(call.input_dtype())](const Stretch& stretch) {
    if (floats) return keep_mean(stretch, stretch.state[0], 1);
    stretch.state[0] = std::accumulate(stretch.values.begin(), stretch.values.end(),
                                       stretch.first ? 0 : stretch.state[0]);
  });
}

void mean(const OpCall& call) {
  const int64_t terms = element_count(call.input_shape()) / element_count(call.output_shape());
  reduce(call, [terms](const Stretch& stretch) { keep_mean(stretch, stretch.state[0], terms); });
}

template <bool kLargest>
void extreme(const OpCall& call) {
  const DType dtype = call.input_dtype();
  reduce(call, [dtype](const Stretch& stretch) {
    if (is_float(dtype)) return keep_largest(stretch, stretch.state[0], kLargest ? 1 : -1);
    // Flipping the sign bit makes signed order unsigned, and flipping every bit reverses it.
    const uint32_t flip = (has_sign(dtype) ? 0x80000000 : 0) ^ (kLargest ? 0 : 0xffffffff);
    uint32_t best = stretch.first ? 0 : stretch.state[0] ^ flip;
    for (const uint32_t value : stretch.values) best = std::max(best, value ^ flip);
    stretch.state[0] = best ^ flip;
  });
}

void cumsum(const OpCall& call) {
  launch_lines(call, call.axis(), [&] {
    const View view = with_axis_last(plain_view(0, call.input_shape()), call.axis());
    return [view, floats = is_float(call.input_dtype())](const Line& line) {
      const int64_t length = view.axes.back().extent;
      double total = 0;
      uint32_t whole_total = 0;
      for (int64_t first = 0; first < length; first += kLineLanes) {
        const int64_t count = std::min(kLineLanes, length - first);
        line.load(Line::operand, view, first, count);
        std::ranges::transform(line.get(Line::operand, count),
                               line.put(Line::result, count).begin(), [&](uint32_t lane) {
                                 return floats
                                            ? as_word(static_cast<float>(total += as_float(lane)))
                                            : whole_total += lane;
                               });
        line.store(first, count);
      }
    };
  });
}

}  // namespace

Functions reduction_functions() {
  return {{"sum", sum},
          {"mean", mean},
          {"max", extreme<true>},
          {"min", extreme<false>},
          {"cumsum", cumsum}};
}

}  // namespace tilecheck::ops
