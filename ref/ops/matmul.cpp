#include <Eigen/Core>
#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

bool is_transposed(const Question& question, size_t operand) {
  return question.step.gives(operand == 0 ? "transpose_a" : "transpose_b");
}

Eigen::MatrixXd finite_sizes(const Eigen::MatrixXd& matrix) {
  return matrix.unaryExpr([](double value) { return std::isfinite(value) ? std::abs(value) : 0; });
}

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.size() > 2 ? shape.end() - 2 : shape.begin()};
}

/// The extents of an operand's matrices, as the product takes them.
Size2 matrix_size(const Question& question, size_t operand) {
  const Shape& shape = question.inputs[operand]->shape;
  if (shape.size() == 1) return operand == 0 ? Size2{1, shape[0]} : Size2{shape[0], 1};
  const Size2 stored{shape[shape.size() - 2], shape.back()};
  return is_transposed(question, operand) ? Size2{stored.width, stored.height} : stored;
}

Shape product_shape(const Question& question) {
  const Shape& a = question.x().shape;
  const Shape& b = question.inputs[1]->shape;
  Shape shape = broadcast_shape(batch_of(a), batch_of(b));
  if (a.size() > 1) shape.push_back(matrix_size(question, 0).height);
  if (b.size() > 1) shape.push_back(matrix_size(question, 1).width);
  return shape;
}

/// Calls `visit` with the two matrices of each batch in turn. A bias is one more term: a row of the
/// second, which meets a column of ones in the first.
template <class Visitor>
void for_each_pair(const Question& question, const Visitor& visit) {
  if (element_count(product_shape(question)) == 0) return;
  const Shape batch =
      broadcast_shape(batch_of(question.x().shape), batch_of(question.inputs[1]->shape));
  const int64_t depth = matrix_size(question, 0).width;
  const int64_t terms = depth + (question.inputs.size() == 3 ? 1 : 0);
  for_each_index(batch, [&](const Coordinates& index) {
    const auto matrix_of = [&](size_t operand) {
      const HostTensor& x = *question.inputs[operand];
      const auto [rows, cols] = matrix_size(question, operand);
      const size_t first = broadcast_position(batch_of(x.shape), index, batch.size()) * rows * cols;
      const bool transposed = is_transposed(question, operand);
      Eigen::MatrixXd matrix =
          operand == 0 ? Eigen::MatrixXd::Ones(rows, terms) : Eigen::MatrixXd::Ones(terms, cols);
      for (int64_t col = 0; col < cols; ++col) {
        for (int64_t row = 0; row < rows; ++row)
          matrix(row, col) = x.value(first + (transposed ? col * rows + row : row * cols + col));
        if (operand == 1 && terms > depth) matrix(depth, col) = question.inputs[2]->value(col);
      }
      return matrix;
    };
    visit(matrix_of(0), matrix_of(1));
  });
}

/// For each row, how many of its values are not zero. Adding a zero is exact.
Eigen::VectorXd terms_by_row(const Eigen::MatrixXd& matrix) {
  return (matrix.array() != 0).cast<double>().rowwise().sum();
}

Expected matmul(const Question& question) {
  BoundedTensor result(product_shape(question), question.dtype);
  size_t position = 0;
  for_each_pair(question, [&](const Eigen::MatrixXd& left, const Eigen::MatrixXd& right) {
    const Eigen::MatrixXd product = left * right;
    const Eigen::MatrixXd size = finite_sizes(left) * finite_sizes(right);
    const Eigen::VectorXd terms = terms_by_row(left);
    for (int64_t row = 0; row < product.rows(); ++row) {
      for (int64_t col = 0; col < product.cols(); ++col) {
        const double error = (terms(row) + 2) * (kUnit * size(row, col) + FLT_TRUE_MIN);
        const bool may_overflow = size(row, col) + error > FLT_MAX;
        result.set(position++, may_overflow ? Bounded::anything(product(row, col))
                                            : Bounded::within(product(row, col), error));
      }
    }
  });
  return std::move(result).finish();
}

/// One for each element of the product.
std::vector<Terms> matmul_terms(const Question& question) {
  constexpr int64_t kBlock = 64;
  std::vector<Terms> all;
  for_each_pair(question, [&](const Eigen::MatrixXd& left, const Eigen::MatrixXd& right) {
    const auto times = [](const Eigen::MatrixXd& x, const Eigen::MatrixXd& y) -> Eigen::MatrixXd {
      return x * y;
    };
    Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(left.rows(), right.cols());
    Eigen::MatrixXd peak = sum;
    for (int64_t first = 0; first < left.cols(); first += kBlock) {
      const int64_t depth = std::min(kBlock, left.cols() - first);
      sum += times(left.middleCols(first, depth), right.middleRows(first, depth));
      peak = peak.cwiseMax(sum.cwiseAbs());
    }
    const Eigen::MatrixXd size = times(left.cwiseAbs(), right.cwiseAbs());
    const Eigen::MatrixXd squares = times(left.cwiseAbs2(), right.cwiseAbs2());
    const Eigen::VectorXd terms = terms_by_row(left);
    for (int64_t row = 0; row < sum.rows(); ++row) {
      for (int64_t col = 0; col < sum.cols(); ++col)
        all.push_back(
            {sum(row, col), size(row, col), squares(row, col), peak(row, col), terms(row)});
    }
  });
  return all;
}

int64_t matmul_depth(const Question& question) { return matrix_size(question, 0).width; }

Estimate estimate_matmul(const Accuracy& accuracy, const Question& question,
                         const Shape& /*shape*/) {
  std::array<Grain, 3> grains;
  for (size_t i = 0; i < question.inputs.size(); ++i) {
    for (const uint32_t word : question.inputs[i]->words) grains.at(i).add(word);
  }
  const auto [a, b, bias] = grains;
  const Grain of_products{std::min(a.step * b.step, bias.step),
                          std::max({a.bits, b.bits, bias.bits})};
  const auto length = static_cast<double>(matmul_depth(question) + std::ssize(question.inputs) - 2);
  Estimate estimate;
  for (const Terms& terms : matmul_terms(question))
    add_sum(estimate, accuracy, terms, length, 1, adds_exactly(terms, of_products));
  return estimate;
}

}  // namespace

Meaning matmul_meaning() {
  return {Kind::mixes,
          matmul,
          carry_product,
          estimate_matmul,
          {.multiplies = true, .terms_per_rounding = 16},
          matmul_depth};
}

}  // namespace tilecheck::ref
