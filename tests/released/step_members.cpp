// The members of Step that release 8613f40 documents, with their types. It only has to compile.

#include <tilecheck/custom_op.hpp>

using namespace tilecheck;

double sum_of_attributes(const Call& call) {
  const Step& step = call.step;
  const std::vector<int64_t> dims = step.dims;
  const std::vector<Op> activations = step.activations;
  const bool negates = step.input_a_activation == Op::neg || activations == std::vector{Op::neg};
  const int64_t whole =
      step.dim + step.dim0 + step.dim1 + step.repeats + step.num_groups + std::ssize(dims);
  const float scalar = step.scalar ? step.scalar->real : 0;
  return step.keepdim || negates ? step.epsilon + scalar : static_cast<double>(whole);
}
