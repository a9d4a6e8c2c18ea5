#include "tensix/ops/block_program.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck::ops {
namespace {

constexpr size_t kHeight = 1;
constexpr size_t kWidth = 2;

View nearest_view(const OpCall& call) {
  View view = plain_view(0, call.input_shape());
  for (const size_t index : {kHeight, kWidth}) {
    Axis& axis = view.axes[index];
    axis.repeat = call.step.list("scale")[index - kHeight];
    axis.extent *= axis.repeat;
  }
  return view;
}

/// Each output's neighbour before or after it on either axis. The border is its own neighbour.
View corner_view(const OpCall& call, bool below, bool right) {
  View view = nearest_view(call);
  for (const auto& [index, after] : {std::pair{kHeight, below}, std::pair{kWidth, right}}) {
    Axis& axis = view.axes[index];
    axis.shift = (after ? axis.repeat : 0) - axis.repeat / 2;
    axis.last = call.input_shape()[index] - 1;
  }
  return view;
}

/// The weight of the neighbour after. Pixels are squares, as with align_corners=False.
float weight_after(int64_t index, int64_t scale) {
  return static_cast<float>((2 * index + 1 + scale) % (2 * scale)) / static_cast<float>(2 * scale);
}

double blend(const Pass& pass, Size2 extents, Size2 scale) {
  const auto mix = [](float a, float b, float weight) { return a * (1 - weight) + b * weight; };
  for (int64_t row = 0; row < pass.block.rows; ++row) {
    const int64_t pixel = pass.block.row + row;
    const float across = weight_after(pixel % extents.width, scale.width);
    const float down = weight_after(pixel / extents.width % extents.height, scale.height);
    for (int64_t i = row * pass.block.cols; i < (row + 1) * pass.block.cols; ++i) {
      pass.out[i] =
          as_word(mix(mix(as_float(pass.in[0][i]), as_float(pass.in[1][i]), across),
                      mix(as_float(pass.in[2][i]), as_float(pass.in[3][i]), across), down));
    }
  }
  return 9.0 * static_cast<double>(pass.out.size());
}

}  // namespace

BlockProgram bilinear_program(const OpCall& call) {
  const Size2 extents{call.output_shape()[kHeight], call.output_shape()[kWidth]};
  const Size2 scale{call.step.list("scale")[0], call.step.list("scale")[1]};
  return {.operands = {{{corner_view(call, false, false)}},
                       {{corner_view(call, false, true)}},
                       {{corner_view(call, true, false)}},
                       {{corner_view(call, true, true)}}},
          .compute = [extents, scale](const Pass& pass) { return blend(pass, extents, scale); }};
}

void upsample(const OpCall& call) {
  if (!call.step.gives("mode")) return launch_movement(call, [&] { return nearest_view(call); });
  launch_blocks(call, "bilinear", {}, [&] { return bilinear_program(call); });
}

}  // namespace tilecheck::ops
