#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "case/op.hpp"
#include "core/host_tensor.hpp"
#include "tensix/device/kernel.hpp"
#include "tensix/device/program.hpp"
#include "tensix/ops/transfer.hpp"

namespace tilecheck::api {

/// The op and the attributes of one call. Those that the op lacks keep these values.
struct Step {
  Op op = Op::input;
  int64_t dim = 0;
  int64_t dim0 = 0;
  int64_t dim1 = 0;
  Ints dims{};
  bool keepdim = false;
  int64_t repeats = 1;
  int64_t num_groups = 1;
  double epsilon = 1e-5;
  std::vector<Op> activations{};
  std::optional<Op> input_a_activation{};
  std::optional<Scalar> scalar{};
  /// Every attribute that is one number, by its name. A flag is 0 or 1, and an axis may be
  /// negative.
  std::map<std::string, double> attributes{};
};

/// An input of the reference function.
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

/// What is known of one call before it runs. A kernel may capture a copy.
struct Call {
  Chip chip;
  Step step;
  std::vector<TensorSpec> inputs;
  TensorSpec output;
};

struct CustomOp {
  struct Attribute {
    enum Type : uint8_t { axis, count, flag, scalar };
    std::string name;
    Type type;
    /// The range of a count.
    int64_t least = 1;
    int64_t most = 16;
  };

  /// For an op that is like none of ours.
  struct Signature {
    std::string name{};
    /// The dims of each input, as in "... N 1 C". A name stands for one extent in all inputs, a
    /// number for itself, and "..." for any leading dims.
    std::vector<std::string> inputs{"..."};
    std::vector<Attribute> attributes{};
    /// Without it the result has the shape of the first input.
    std::function<Shape(const Step& step, const std::vector<Shape>& inputs)> result_shape{};
  };

  /// The op whose operands, attributes and result shape this one has: "neg" for one input and a
  /// result of its shape, "sum" for a reduction along `dim`. Cases call it by this name.
  std::string like{};

  // What it takes. An empty list means all.
  std::vector<DType> dtypes{};
  std::vector<Layout> layouts{};
  std::vector<MemoryLayout> memory_layouts{};
  /// Any further condition.
  std::function<bool(const Call&)> accepts{};

  /// Called only on a miss of the program cache, and never for an empty result. The common
  /// arguments are the inputs' addresses, the output's, and then the bits of the call's
  /// scalars: `scalar`, `value`, `epsilon`, or those of its own signature.
  std::function<Program(const Call&)> program{};
  ElementReference reference{};
  /// In place of `like`.
  Signature signature{};
};

/// The `check`, `fuzz`, `replay`, `shrink` and `explain` commands, with this op on the simulator.
///
///     int main(int argc, char** argv) { return tilecheck::run_command(my_op, argc, argv); }
int run_command(const CustomOp& op, int argc, char** argv);

}  // namespace tilecheck::api
