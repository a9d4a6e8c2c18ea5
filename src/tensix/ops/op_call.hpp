#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "case/step.hpp"
#include "tensix/device/device.hpp"

namespace tilecheck {

/// One step as an op sees it. The step is valid, and its output is allocated and not empty.
struct OpCall {
  Device& device;
  const Step& step;
  std::vector<DeviceTensor> inputs;
  DeviceTensor output;
  /// Which of the step's results that is. An op is called once for each.
  size_t result = 0;

  const Shape& input_shape(size_t index = 0) const { return inputs[index]->spec->shape(); }
  DType input_dtype() const { return inputs[0]->spec->dtype(); }
  const TensorSpec& input_spec(size_t index = 0) const { return *inputs[index]->spec; }
  const Shape& output_shape() const { return output->spec->shape(); }
  size_t axis(std::string_view key = "dim") const {
    return axis_of(step.integer(key), input_shape());
  }
  bool has(Fault fault) const { return device.faults().has(fault); }

  /// The same step on other tensors, for an op of several programs.
  OpCall with(std::vector<DeviceTensor> other_inputs, DeviceTensor other_output) const {
    return {device, step, std::move(other_inputs), std::move(other_output), result};
  }
};

/// The compile-time half of a call, and the layout of its common runtime arguments: the inputs'
/// addresses, the output's, then the scalars.
struct CallSpecs {
  std::vector<std::shared_ptr<const TensorSpec>> inputs;
  std::shared_ptr<const TensorSpec> output;

  explicit CallSpecs(const OpCall& call);
  size_t output_arg() const { return inputs.size(); }
  size_t first_scalar_arg() const { return inputs.size() + 1; }
};

/// All that decides the code of the program `name`: the op, its tensors' types, and its attributes
/// but for those that a kernel gets at run time. `shape_of` gives what the key holds of a shape.
ProgramKey program_key(const OpCall& call, std::string_view name,
                       Shape (*shape_of)(const TensorSpec&) = nullptr);

/// Launches the program `name` of this op. On a cache hit `build` is not called, so whatever it
/// uses must be in the key. Anything else goes in `scalars`.
void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build);
void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build, ProgramKey key);

}  // namespace tilecheck
