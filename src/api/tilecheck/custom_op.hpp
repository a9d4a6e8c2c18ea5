// The public C++ API. docs/kernels.md lists the members of the included types that belong to it.
#pragma once

#include "case/stand_in.hpp"
#include "device/kernel.hpp"
#include "device/work_split.hpp"
#include "ops/accessor.hpp"

namespace tilecheck {

/// What is known of one call before it runs. A kernel may capture a copy.
struct Call {
  Chip chip;
  Step step;
  std::vector<TensorSpec> inputs;
  TensorSpec output;
};

struct CustomOp {
  /// The op whose operands, attributes and result shape this one has: "neg" for one input and a
  /// result of its shape, "sum" for a reduction along `dim`. Cases call it by this name.
  std::string like;

  // What it takes. An empty list means all.
  std::vector<DType> dtypes{};
  std::vector<Layout> layouts{};
  std::vector<MemoryLayout> memory_layouts{};
  /// Any further condition.
  std::function<bool(const Call&)> accepts{};

  /// Called only on a miss of the program cache, and never for an empty result. The common
  /// arguments are the inputs' addresses, the output's, and then the bits of the call's `scalar`,
  /// `value` or `epsilon`.
  std::function<Program(const Call&)> program{};
  ElementReference reference{};
};

/// The `check`, `replay`, `shrink` and `explain` commands, with this op on the simulator.
///
///     int main(int argc, char** argv) { return tilecheck::run_command(my_op, argc, argv); }
int run_command(const CustomOp& op, int argc, char** argv);

}  // namespace tilecheck
