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

}  // namespace

Expected matmul(const HostTensor& a, const HostTensor& b) {
  const int64_t k = a.shape.back();
  const int64_t m = a.shape.size() > 1 ? a.shape[a.shape.size() - 2] : 1;
  const int64_t n = b.shape.size() > 1 ? b.shape.back() : 1;
  const Shape batch = broadcast_shape(batch_of(a.shape), batch_of(b.shape));
  Shape shape = batch;
  if (a.shape.size() > 1) shape.push_back(m);
  if (b.shape.size() > 1) shape.push_back(n);

  BoundedTensor result(shape, a.dtype);
  if (element_count(shape) == 0) return std::move(result).finish();
  size_t position = 0;
  for_each_index(batch, [&](const Index& index) {
    const Eigen::MatrixXd left =
        matrix_of(a, broadcast_position(batch_of(a.shape), index, batch.size()), m, k);
    const Eigen::MatrixXd right =
        matrix_of(b, broadcast_position(batch_of(b.shape), index, batch.size()), k, n);
    const Eigen::MatrixXd product = left * right;
    const Eigen::MatrixXd size = finite_sizes(left) * finite_sizes(right);
    for (int64_t row = 0; row < m; ++row) {
      for (int64_t col = 0; col < n; ++col) {
        const double error = static_cast<double>(k + 2) * (kUnit * size(row, col) + FLT_TRUE_MIN);
        const bool may_overflow = size(row, col) + error > FLT_MAX;
        result.set(position++, may_overflow ? Bounded::anything(product(row, col))
                                            : Bounded::within(product(row, col), error));
      }
    }
  });
  return std::move(result).finish();
}

}  // namespace tilecheck::ref
