#include "tensix/ops/sweep.hpp"

#include <algorithm>

#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kStretch = 64;
constexpr int64_t kOutputsPerPass = 32;

/// The operand is a matrix with a row for each output and a column for each index along one of the
/// reduced dims. The other reduced dims repeat those rows `layers` times.
struct Passes {
  int64_t output_cols;
  int64_t length;
  int64_t sweeps;
  int64_t lanes_per_output;
  int64_t outputs;
  int64_t layers;

  struct Piece {
    Rect rect;
    /// The position in the block of the first output.
    int64_t first_output;
    int64_t sweep;
    bool first;
    bool last;
  };

  int64_t per_layer() const { return std::max<int64_t>(ceil_div(length, kStretch), 1); }
  int64_t stretches() const { return layers * per_layer(); }
  /// Outputs of the block that are consecutive in the tensor.
  int64_t span(const Rect& block) const {
    return (block.cols == output_cols ? block.area() : block.cols) / lanes_per_output;
  }
  int64_t groups_per_span(const Rect& block) const {
    return ceil_div(span(block), kOutputsPerPass);
  }

  int64_t pass_count(const Rect& block) const {
    return (block.cols == output_cols ? 1 : block.rows) * groups_per_span(block) * sweeps *
           stretches();
  }

  Piece piece(const Rect& block, int64_t pass) const {
    const int64_t stretch = pass % stretches();
    const int64_t start = stretch % per_layer() * kStretch;
    const int64_t group = pass / stretches() / sweeps;
    const int64_t row = group / groups_per_span(block);
    const int64_t in_span = group % groups_per_span(block) * kOutputsPerPass;
    const int64_t output =
        ((block.row + row) * output_cols + block.col) / lanes_per_output + in_span;
    return {
        {stretch / per_layer() * outputs + output, std::min(kOutputsPerPass, span(block) - in_span),
         start, std::min(kStretch, length - start)},
        row * span(block) + in_span,
        pass / stretches() % sweeps,
        stretch == 0,
        stretch + 1 == stretches()};
  }
};

/// The reduced axes but the longest, then the kept ones, and then the longest. Reduced axes that
/// are neighbours count as one.
View reducing_view(const Shape& shape, unsigned axes) {
  std::vector<Axis> reduced;
  std::vector<Axis> kept;
  const View plain = plain_view(0, shape);
  for (size_t i = 0; i < plain.axes.size(); ++i) {
    const Axis& axis = plain.axes[i];
    if ((axes >> i & 1) == 0) {
      kept.push_back(axis);
    } else if (i > 0 && (axes >> (i - 1) & 1) != 0) {
      reduced.back() = {.extent = reduced.back().extent * axis.extent, .stride = axis.stride};
    } else {
      reduced.push_back(axis);
    }
  }
  std::iter_swap(std::ranges::max_element(reduced, {}, &Axis::extent), reduced.end() - 1);
  reduced.insert(reduced.end() - 1, kept.begin(), kept.end());
  return {0, std::move(reduced)};
}

}  // namespace

BlockProgram sweep_along(const OpCall& call, SweepProgram sweep) {
  const TensorSpec& output = *call.output->spec;
  const View view = reducing_view(call.input_shape(), sweep.axes);
  const int64_t outputs = output.rows() * output.cols() / sweep.lanes_per_output;
  const int64_t terms = element_count(call.input_shape()) / outputs;
  const int64_t length = terms == 0 ? 0 : view.axes.back().extent;
  const Passes passes{output.cols(),          length,  sweep.sweeps,
                      sweep.lanes_per_output, outputs, terms == 0 ? 1 : terms / length};
  // Enough outputs to fill a pass, fewer where each is long enough to be worth a core.
  const int64_t per_block =
      std::clamp<int64_t>(std::max(outputs / call.device.chip().bank_count(BufferType::l1),
                                   1024 / std::max<int64_t>(terms, 1)),
                          1, 256);
  // A block is at least a tile high, so a wide one would leave cores idle.
  const int64_t least_rows =
      output.type().tiled() ? std::min(output.type().tile.height, output.slab_rows()) : 1;
  const int64_t block_cols =
      std::clamp<int64_t>(per_block * sweep.lanes_per_output / least_rows, 1, output.cols());
  return {
      .operands = {{{view}}},
      .compute =
          [passes, accumulate = std::move(sweep.accumulate)](const Pass& pass) {
            const auto [rect, first_output, sweep_index, first, last] =
                passes.piece(pass.block, pass.index);
            for (int64_t i = 0; i < rect.rows; ++i) {
              accumulate({pass.in[0].subspan(i * rect.cols, rect.cols),
                          pass.out.subspan((first_output + i) * passes.lanes_per_output,
                                           passes.lanes_per_output),
                          sweep_index, first, last, pass.scalars});
            }
            return 2.0 * static_cast<double>(rect.area());
          },
      .block = Size2{per_block * sweep.lanes_per_output / block_cols, block_cols},
      .operand_lanes = call.has(Fault::cb_holds_whole_row)
                           ? kOutputsPerPass * passes.length
                           : std::min(outputs, kOutputsPerPass) * std::min(passes.length, kStretch),
      .pass_count = [passes](const Rect& block) { return passes.pass_count(block); },
      .operand_rect = [passes](const Rect& block, int64_t pass,
                               size_t /*operand*/) { return passes.piece(block, pass).rect; }};
}

}  // namespace tilecheck
