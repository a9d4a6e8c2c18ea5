#include <algorithm>

#include "tensix/ops/block_program.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck::ops {
namespace {

/// Each input's address is a runtime argument, so longer lists are joined in stages.
constexpr size_t kInputsPerProgram = 128;

void join(const OpCall& call, size_t axis) {
  launch_blocks(call, "concat", {}, [&] {
    Operand joined;
    int64_t before = 0;
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      View view = plain_view(input, call.input_shape(input));
      Axis& along = view.axes[axis];
      along.embed(before, call.output_shape()[axis]);
      before = along.end;
      joined.views.push_back(std::move(view));
    }
    return BlockProgram{.operands = {std::move(joined)}};
  });
}

DeviceTensor join_to_temporary(const OpCall& call, std::vector<DeviceTensor> group, size_t axis) {
  // Block floats wait as float32, or they would be regrouped and rounded twice.
  TensorType type{call.output_shape(),
                  is_block_float(call.input_dtype()) ? DType::float32 : call.input_dtype()};
  type.shape[axis] = 0;
  for (const DeviceTensor& input : group) type.shape[axis] += input->spec->shape()[axis];
  DeviceTensor part = call.device.allocate("part of " + call.output->name, type);
  if (type.shape[axis] > 0) join(call.with(std::move(group), part), axis);
  return part;
}

}  // namespace

void concat(const OpCall& call) {
  static_assert(limits::kInputsPerStep <= kInputsPerProgram * kInputsPerProgram);
  const size_t axis = call.axis();
  if (call.inputs.size() <= kInputsPerProgram) return join(call, axis);

  std::vector<DeviceTensor> parts;
  for (size_t first = 0; first < call.inputs.size(); first += kInputsPerProgram) {
    const auto group = std::span(call.inputs)
                           .subspan(first, std::min(kInputsPerProgram, call.inputs.size() - first));
    parts.push_back(join_to_temporary(call, {group.begin(), group.end()}, axis));
  }
  join(call.with(parts, call.output), axis);
  for (const DeviceTensor& part : parts) call.device.release_temporary(part);
}

}  // namespace tilecheck::ops
