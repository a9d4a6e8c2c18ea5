#include <Eigen/Core>

#include "ref/bounds.hpp"
#include "ref/index.hpp"
#include "ref/ops.hpp"

namespace tilecheck::ref {
namespace {

Eigen::MatrixXd matrix_of(const HostTensor& x, size_t batch, int64_t rows, int64_t cols) {
  return Eigen::MatrixXd::NullaryExpr(rows, cols, [&](int64_t row, int64_t col) {
    return x.value((batch * rows + row) * cols + col);
  });
}

Eigen::MatrixXd finite_sizes(const Eigen::MatrixXd& matrix) {
  return matrix.unaryExpr([](double value) { return std::isfinite(value) ? std::abs(value) : 0; });
}

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.size() > 2 ? shape.end() - 2 : shape.begin()};
}

Shape product_shape(const Shape& a, const Shape& b) {
  Shape shape = broadcast_shape(batch_of(a), batch_of(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

/// Calls `visit` with the two matrices of each batch in turn.
template <class Visitor>
void for_each_pair(const HostTensor& a, const HostTensor& b, const Visitor& visit) {
  if (element_count(product_shape(a.shape, b.shape)) == 0) return;
  const int64_t k = a.shape.back();
  const int64_t m = extent_from_end(a.shape, 2);
  const int64_t n = b.shape.size() > 1 ? b.shape.back() : 1;
  const Shape batch = broadcast_shape(batch_of(a.shape), batch_of(b.shape));
  for_each_index(batch, [&](const Index& index) {
    visit(matrix_of(a, broadcast_position(batch_of(a.shape), index, batch.size()), m, k),
          matrix_of(b, broadcast_position(batch_of(b.shape), index, batch.size()), k, n));
  });
}

/// For each row, how many of its values are not zero. Adding a zero is exact.
Eigen::VectorXd terms_by_row(const Eigen::MatrixXd& matrix) {
  return (matrix.array() != 0).cast<double>().rowwise().sum();
}

}  // namespace

Expected matmul(const HostTensor& a, const HostTensor& b) {
  BoundedTensor result(product_shape(a.shape, b.shape), a.dtype);
  size_t position = 0;
  for_each_pair(a, b, [&](const Eigen::MatrixXd& left, const Eigen::MatrixXd& right) {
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

std::vector<Terms> matmul_terms(const HostTensor& a, const HostTensor& b) {
  constexpr int64_t kBlock = 64;
  std::vector<Terms> all;
  for_each_pair(a, b, [&](const Eigen::MatrixXd& left, const Eigen::MatrixXd& right) {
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

}  // namespace tilecheck::ref
