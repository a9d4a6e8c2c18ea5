#include <algorithm>

#include "case/rules.hpp"
#include "faults/variants/variants.hpp"
#include "tensix/ops/block_program.hpp"
#include "tensix/ops/ops.hpp"
#include "tensix/tensor/arithmetic.hpp"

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
  return {batch, extent_from_end(a, call.step.gives("transpose_a") ? 1 : 2),
          inner_extent(call.step, a), b.size() > 1 ? call.output_shape().back() : 1};
}

View operand_view(const OpCall& call, size_t input, Shape full, Size2 matrix) {
  const bool transposed = call.step.gives(input == 0 ? "transpose_a" : "transpose_b");
  Shape shape = call.input_shape(input);
  if (shape.size() == 1) shape = {matrix.height, matrix.width};
  View view = plain_view(input, shape);
  if (transposed) std::swap(view.axes.back(), view.axes[shape.size() - 2]);
  full.insert(full.end(), {matrix.height, matrix.width});
  return broadcast_to(view, full);
}

std::vector<Operand> product_operands(const OpCall& call, const Product& product) {
  std::vector<Operand> operands{{{operand_view(call, 0, product.batch, {product.m, product.k})}},
                                {{operand_view(call, 1, product.batch, {product.k, product.n})}}};
  if (call.inputs.size() == 3) operands.push_back({{plain_view(2, {product.n})}});
  return operands;
}

void multiply_add(const Pass& pass, int64_t rows, int64_t cols, int64_t first_lane, bool starts) {
  const int64_t depth = std::ssize(pass.in[0]) / rows;
  const Lanes out = pass.out.subspan(first_lane, rows * cols);
  for (int64_t i = 0; starts && i < rows * cols; ++i)
    out[i] = pass.in[2].empty() ? 0 : pass.in[2][i % cols];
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
struct ProductPasses {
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
    if (operand == 2) return {0, p.depth_begin == 0 ? 1 : 0, p.result.col, p.result.cols};
    return {p.batch * product.k + p.depth_begin, p.depth, p.result.col, p.result.cols};
  }
};

}  // namespace

void matmul(const OpCall& call) {
  launch_blocks(call, "matmul", {}, [&] {
    const Chip& chip = call.device.chip();
    const Product product = product_of(call);
    const ProductPasses passes{product, call.input_shape(0).size() == 1,
                               call.input_shape(1).size() == 1};
    const bool roomy =
        lane_budget(chip, 3) >= 64 * 64 &&
        element_count(call.output_shape()) >= chip.bank_count(BufferType::l1) * 64 * 64;
    const int64_t side = roomy ? 64 : 32;
    return BlockProgram{
        .operands = product_operands(call, product),
        .compute =
            [passes,
             lanes_per_product = chip.lanes_per_cycle / chip.products_per_cycle](const Pass& pass) {
              const ProductPasses::Piece piece = passes.piece(pass.block, pass.index);
              multiply_add(pass, piece.result.rows, piece.result.cols, piece.first_lane,
                           piece.depth_begin == 0);
              return static_cast<double>(piece.result.area() * piece.depth) * lanes_per_product;
            },
        .block = Size2{side, side},
        .slab_rows = call.output->spec->slab_rows(),
        .operand_lanes =
            std::min(side, call.has(Fault::cb_sized_for_output) ? product.n
                                                                : std::max(product.m, product.n)) *
            std::clamp<int64_t>(product.k, 1, kDepthPerPass),
        .pass_count = [passes](const Rect& block) { return passes.pass_count(block); },
        .operand_rect = [passes](
                            const Rect& block, int64_t pass,
                            size_t operand) { return passes.operand_rect(block, pass, operand); }};
  });
}

}  // namespace tilecheck::ops
