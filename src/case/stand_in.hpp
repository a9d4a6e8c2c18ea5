#pragma once

#include <functional>

#include "case/case.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {

struct Plan;

/// An input of a kernel author's reference function.
class Values {
 public:
  explicit Values(const HostTensor& tensor) : tensor_(&tensor) {}

  const Shape& shape() const { return tensor_->shape; }
  /// Exact for every dtype. Throws HarnessError for an index outside the shape.
  double at(const Ints& index) const;

 private:
  const HostTensor* tensor_;
};

/// One element of a result, before it is rounded to the dtype.
struct Element {
  double value = 0;
  /// How far a float may be off. Without it the bits must match; with infinity any will do.
  std::optional<double> error{};
};

using ElementReference =
    std::function<Element(const Step& step, const std::vector<Values>& inputs, const Ints& index)>;

/// A kernel author's op in the place of one of ours, as generators and oracles see it.
struct StandIn {
  /// The name of the program that has it.
  std::string program;
  std::function<bool(const Step& step, const Plan& plan, size_t index)> accepts;
  ElementReference reference;
};

}  // namespace tilecheck
