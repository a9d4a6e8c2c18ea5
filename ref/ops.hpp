#pragma once

#include "ref/index.hpp"
#include "ref/reference.hpp"

namespace tilecheck::ref {

// movement.cpp. The results are not yet narrowed to their dtype.
HostTensor reshape(const HostTensor& x, Shape shape);
HostTensor permute(const HostTensor& x, const Ints& dims);
HostTensor transpose(const HostTensor& x, int64_t dim0, int64_t dim1);
HostTensor concat(Inputs inputs, int64_t dim);
HostTensor slice(HostTensor x, const Step& step);
HostTensor pad(HostTensor x, const std::vector<Padding>& padding, Scalar value);
HostTensor repeat(HostTensor x, const Ints& counts);
HostTensor repeat_interleave(const HostTensor& x, int64_t repeats, int64_t dim);
HostTensor broadcast(HostTensor x, const Shape& shape);
HostTensor where(const HostTensor& condition, const HostTensor& a, const HostTensor& b,
                 DType dtype);

// elementwise.cpp
double real_unary(Op op, double x);
/// The point of [low, high] at which a unary op may have a minimum that neither end shows.
double turning_point(Op op, double low, double high);
double real_binary(Op op, double a, double b);
Expected typecast(const HostTensor& x, DType dtype);
Expected unary(Op op, const HostTensor& x);
Expected binary(const Step& step, Inputs inputs, DType dtype);
Expected repeat_interleave_multiply(const HostTensor& a, const HostTensor& b, const Step& step);

// sums.cpp
/// NaN if the line has one.
double largest_of(const HostTensor& x, const Positions& line);
struct Moments {
  double mean;
  double variance;
};
Moments moments_of(const HostTensor& x, const Positions& set);
Expected bilinear(const HostTensor& x, Size2 scale);
Expected reduce(const Step& step, const HostTensor& x);
Expected softmax(const HostTensor& x, int64_t dim);
Expected normalise(const Step& step, Inputs inputs);

// matmul.cpp
Expected matmul(const HostTensor& a, const HostTensor& b);

/// What the error of one sum depends on.
struct Terms {
  double sum = 0;
  /// The sums of the terms' sizes and of their squares.
  double size = 0;
  double squares = 0;
  /// The largest size that the running sum reaches.
  double peak = 0;
  /// Those that are not zero.
  double count = 0;
};
/// One for each element of the product.
std::vector<Terms> matmul_terms(const HostTensor& a, const HostTensor& b);

}  // namespace tilecheck::ref
