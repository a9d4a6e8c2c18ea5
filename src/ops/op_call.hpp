#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "case/case.hpp"
#include "device/device.hpp"

namespace tilecheck {

/// One step as an op sees it. The step is valid, and its output is allocated and not empty.
struct OpCall {
  Device& device;
  const Step& step;
  std::vector<DeviceTensor> inputs;
  DeviceTensor output;

  const Shape& input_shape(size_t index = 0) const { return inputs[index]->spec->shape(); }
  DType input_dtype() const { return inputs[0]->spec->dtype(); }
  const TensorSpec& input_spec(size_t index = 0) const { return *inputs[index]->spec; }
  const Shape& output_shape() const { return output->spec->shape(); }
  bool has(Fault fault) const { return device.faults().has(fault); }

  /// The same step on other tensors, for an op of several programs.
  OpCall with(std::vector<DeviceTensor> other_inputs, DeviceTensor other_output) const {
    return {device, step, std::move(other_inputs), std::move(other_output)};
  }
};

/// The compile-time half of a call, and the layout of its common runtime arguments: the inputs'
/// addresses, the output's, then the scalars.
struct Signature {
  std::vector<std::shared_ptr<const TensorSpec>> inputs;
  std::shared_ptr<const TensorSpec> output;

  explicit Signature(const OpCall& call);
  size_t output_arg() const { return inputs.size(); }
  size_t first_scalar_arg() const { return inputs.size() + 1; }
};

/// Launches the program `name` of this op. On a cache hit `build` is not called, so whatever it
/// uses must be an attribute or a spec; `scalar`, `value` and `epsilon` go in `scalars`.
void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build);

}  // namespace tilecheck
