#include "ops/sweep.hpp"

#include "tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kStretch = 64;
constexpr int64_t kOutputsPerPass = 32;

/// The operand is a matrix with a row for each output and a column for each index along the dim.
struct Schedule {
  int64_t output_cols;
  int64_t length;
  int64_t sweeps;
  int64_t lanes_per_output;

  struct Piece {
    Rect rect;
    /// The position in the block of the first output.
    int64_t first_output;
    int64_t sweep;
  };

  int64_t stretches() const { return std::max<int64_t>(ceil_div(length, kStretch), 1); }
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
    const int64_t start = pass % stretches() * kStretch;
    const int64_t group = pass / stretches() / sweeps;
    const int64_t row = group / groups_per_span(block);
    const int64_t in_span = group % groups_per_span(block) * kOutputsPerPass;
    const int64_t output =
        ((block.row + row) * output_cols + block.col) / lanes_per_output + in_span;
    return {{output, std::min(kOutputsPerPass, span(block) - in_span), start,
             std::min(kStretch, length - start)},
            row * span(block) + in_span,
            pass / stretches() % sweeps};
  }
};

}  // namespace

BlockProgram sweep_along(const OpCall& call, SweepProgram sweep) {
  const TensorSpec& output = *call.output->spec;
  const View view = with_axis_last(plain_view(0, call.input_shape()), sweep.axis);
  const Schedule schedule{output.cols(), view.axes.back().extent, sweep.sweeps,
                          sweep.lanes_per_output};
  const int64_t outputs = output.rows() * output.cols() / sweep.lanes_per_output;
  // Enough outputs to fill a pass, fewer where each is long enough to be worth a core.
  const int64_t per_block =
      std::clamp<int64_t>(std::max(outputs / call.device.chip().bank_count(BufferType::l1),
                                   1024 / std::max<int64_t>(schedule.length, 1)),
                          1, 256);
  // A block is at least a tile high, so a wide one would leave cores idle.
  const int64_t least_rows =
      output.type().tiled() ? std::min(output.type().tile.height, output.slab_rows()) : 1;
  const int64_t block_cols =
      std::clamp<int64_t>(per_block * sweep.lanes_per_output / least_rows, 1, output.cols());
  return {
      .operands = {{{view}}},
      .compute =
          [schedule, accumulate = std::move(sweep.accumulate)](const Pass& pass) {
            const auto [rect, first_output, sweep_index] = schedule.piece(pass.block, pass.index);
            for (int64_t i = 0; i < rect.rows; ++i) {
              accumulate({pass.in[0].subspan(i * rect.cols, rect.cols),
                          pass.out.subspan((first_output + i) * schedule.lanes_per_output,
                                           schedule.lanes_per_output),
                          sweep_index, rect.col == 0, rect.col_end() == schedule.length,
                          pass.scalars});
            }
            return 2.0 * static_cast<double>(rect.area());
          },
      .block = Size2{per_block * sweep.lanes_per_output / block_cols, block_cols},
      .operand_lanes =
          call.has(Fault::cb_holds_whole_row)
              ? kOutputsPerPass * schedule.length
              : std::min(outputs, kOutputsPerPass) * std::min(schedule.length, kStretch),
      .pass_count = [schedule](const Rect& block) { return schedule.pass_count(block); },
      .operand_rect = [schedule](const Rect& block, int64_t pass,
                                 size_t /*operand*/) { return schedule.piece(block, pass).rect; }};
}

}  // namespace tilecheck
