#include "ops/block_program.hpp"
#include "ops/ops.hpp"
#include "ops/wrong_paths.hpp"
#include "tensor/arithmetic.hpp"

namespace tilecheck::ops {
namespace {

constexpr int64_t kDepthPerPass = 32;

/// [batch..., m, k] times [batch..., k, n], with a vector operand counted as one row or column.
struct Product {
  Shape batch;
  int64_t m;
  int64_t k;
  int64_t n;
};

Product product_of(const OpCall& call) {
  const Shape& a = call.input_shape(0);
  const Shape& b = call.input_shape(1);
  Shape batch = call.output_shape();
  batch.resize(batch.size() - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0));
  return {batch, extent_from_end(a, 2), a.back(), b.size() > 1 ? b.back() : 1};
}

View operand_view(size_t input, Shape shape, const Shape& batch, Size2 matrix) {
  shape.resize(shape.size() - std::min<size_t>(shape.size(), 2));
  shape.insert(shape.end(), {matrix.height, matrix.width});
  Shape full = batch;
  full.insert(full.end(), {matrix.height, matrix.width});
  return broadcast_to(plain_view(input, shape), full);
}

void multiply_add(const Pass& pass, int64_t rows, int64_t cols, int64_t first_lane, bool starts) {
  const int64_t depth = std::ssize(pass.in[0]) / rows;
  const Lanes out = pass.out.subspan(first_lane, rows * cols);
  if (starts) std::ranges::fill(out, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      const float a = as_float(pass.in[0][row * depth + k]);
      for (int64_t col = 0; col < cols; ++col) {
        uint32_t& lane = out[row * cols + col];
        lane = as_word(as_float(lane) + a * as_float(pass.in[1][k * cols + col]));
      }
    }
  }
}

/// With a vector operand the output lacks an axis, so each row of a block is a product of its own.
struct Schedule {
  Product product;
  bool a_is_vector;
  bool b_is_vector;

  struct Piece {
    int64_t batch;
    /// Of the batch's [m, n] result.
    Rect result;
    int64_t first_lane;
    int64_t depth_begin;
    int64_t depth;
  };

  int64_t steps() const { return std::max<int64_t>(ceil_div(product.k, kDepthPerPass), 1); }
  int64_t pass_count(const Rect& block) const {
    return steps() * (a_is_vector || b_is_vector ? block.rows : 1);
  }

  Piece piece(const Rect& block, int64_t pass) const {
    const int64_t begin = pass % steps() * kDepthPerPass;
    const int64_t depth = std::min(kDepthPerPass, product.k - begin);
    const int64_t row = pass / steps();
    if (b_is_vector)
      return {block.row + row, {block.col, block.cols, 0, 1}, row * block.cols, begin, depth};
    if (a_is_vector)
      return {block.row + row, {0, 1, block.col, block.cols}, row * block.cols, begin, depth};
    return {block.row / product.m,
            {block.row % product.m, block.rows, block.col, block.cols},
            0,
            begin,
            depth};
  }

  Rect operand_rect(const Rect& block, int64_t pass, size_t operand) const {
    const Piece p = piece(block, pass);
    if (operand == 0)
      return {p.batch * product.m + p.result.row, p.result.rows, p.depth_begin, p.depth};
    return {p.batch * product.k + p.depth_begin, p.depth, p.result.col, p.result.cols};
  }
};

void multiply(const OpCall& call) {
  launch_blocks(call, "matmul", {}, [&] {
    const Chip& chip = call.device.chip();
    const Product product = product_of(call);
    const Schedule schedule{product, call.input_shape(0).size() == 1,
                            call.input_shape(1).size() == 1};
    const bool roomy =
        lane_budget(chip, 3) >= 64 * 64 &&
        element_count(call.output_shape()) >= chip.bank_count(BufferType::l1) * 64 * 64;
    const int64_t side = roomy ? 64 : 32;
    return BlockProgram{
        .operands =
            {{{operand_view(0, call.input_shape(0), product.batch, {product.m, product.k})}},
             {{operand_view(1, call.input_shape(1), product.batch, {product.k, product.n})}}},
        .compute =
            [schedule,
             lanes_per_product = chip.lanes_per_cycle / chip.products_per_cycle](const Pass& pass) {
              const Schedule::Piece piece = schedule.piece(pass.block, pass.index);
              multiply_add(pass, piece.result.rows, piece.result.cols, piece.first_lane,
                           piece.depth_begin == 0);
              return static_cast<double>(piece.result.area() * piece.depth) * lanes_per_product;
            },
        .block = Size2{side, side},
        .slab_rows = call.output->spec->slab_rows(),
        .operand_lanes =
            std::min(side, call.has(Fault::cb_sized_for_output) ? product.n
                                                                : std::max(product.m, product.n)) *
            std::min(product.k, kDepthPerPass),
        .pass_count = [schedule](const Rect& block) { return schedule.pass_count(block); },
        .operand_rect =
            [schedule](const Rect& block, int64_t pass, size_t operand) {
              return schedule.operand_rect(block, pass, operand);
            }};
  });
}

}  // namespace

void matmul(const OpCall& call) {
  multiply(call.has(Fault::matmul_includes_padding) ? with_padded_width(call) : call);
}

}  // namespace tilecheck::ops
