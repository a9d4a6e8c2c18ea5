#include "tensix/ops/op_call.hpp"

#include "case/signature.hpp"
#include "core/error.hpp"

namespace tilecheck {
namespace {

template <class... Numbers>
void add(ProgramKey& key, Numbers... numbers) {
  (key.push_back(static_cast<int64_t>(numbers)), ...);
}

void add_list(ProgramKey& key, const Ints& numbers) {
  add(key, numbers.size());
  key.insert(key.end(), numbers.begin(), numbers.end());
}

void add_storage(ProgramKey& key, const TensorType& type) {
  const MemoryConfig& memory = type.memory;
  add(key, type.dtype, type.layout, type.tile.height, type.tile.width, memory.buffer_type,
      memory.memory_layout);
  if (!memory.sharded()) return;
  add(key, memory.shard_shape.height, memory.shard_shape.width, memory.orientation,
      memory.grid.size(), memory.shard_batch.size());
  for (const int64_t extent : memory.shard_batch) add(key, extent);
  for (const auto [x0, y0, x1, y1] : memory.grid) add(key, x0, y0, x1, y1);
}

}  // namespace

ProgramKey program_key(const OpCall& call, std::string_view name,
                       Shape (*shape_of)(const TensorSpec&)) {
  ProgramKey key;
  key.reserve(96);
  add(key, call.step.op, call.result, std::hash<std::string_view>{}(name), call.inputs.size());
  for (const Attribute& attribute : signature_of(call.step.op).attributes) {
    add(key, call.step.get(attribute.key).index());
    if (!attribute.is_runtime()) add_list(key, call.step.list(attribute.key));
  }
  const auto add_tensor = [&](const TensorSpec& spec) {
    shape_of != nullptr ? add_list(key, shape_of(spec)) : add_list(key, spec.shape());
    add_storage(key, spec.type());
  };
  for (const DeviceTensor& input : call.inputs) add_tensor(*input->spec);
  add_tensor(*call.output->spec);
  return key;
}

CallSpecs::CallSpecs(const OpCall& call) : output(call.output->spec) {
  inputs.reserve(call.inputs.size());
  for (const DeviceTensor& input : call.inputs) inputs.push_back(input->spec);
}

void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build) {
  launch(call, name, scalars, build, program_key(call, name));
}

void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build, ProgramKey key) {
  RuntimeArgs args;
  args.reserve(call.inputs.size() + 1 + scalars.size());
  for (const DeviceTensor& input : call.inputs)
    args.push_back(static_cast<uint32_t>(input->address));
  args.push_back(static_cast<uint32_t>(call.output->address));
  args.insert(args.end(), scalars.begin(), scalars.end());
  const auto build_named = [&] {
    Program program = build();
    program.name = name;
    return program;
  };
  call.device.launch(std::move(key), build_named,
                     {nullptr, std::move(args), call.inputs, call.output});
}

}  // namespace tilecheck
