#include "backend/capabilities.hpp"

#include <fmt/format.h>
#include "case/declaration.hpp"
#include "case/signature.hpp"

namespace tilecheck {
namespace {

std::optional<std::string> lack_of(const Capabilities& offer, const TensorType& type) {
  const MemoryConfig& memory = type.memory;
  if (!offer.dtypes.has(type.dtype)) return fmt::format("dtype {}", name_of(type.dtype));
  if (!offer.layouts.has(type.layout)) return fmt::format("{} layout", name_of(type.layout));
  if (type.tiled() && !offer.tiles.has(type.tile)) return to_text(type.tile) + " tiles";
  if (!offer.buffer_types.has(memory.buffer_type))
    return fmt::format("{} buffers", name_of(memory.buffer_type));
  if (!offer.memory_layouts.has(memory.memory_layout))
    return fmt::format("{} memory", name_of(memory.memory_layout));
  return std::nullopt;
}

template <class T>
bool takes_any(const Accepted<T>& accepted, const std::vector<T>& values) {
  return std::ranges::any_of(values, [&](const T& value) { return accepted.has(value); });
}

bool is_in_first_op_set(Op op) { return op <= Op::execute_trace; }

/// Whether a call of one of those ops has a form that the first op set had.
bool has_first_form(const Step& step, const Plan& plan, const PlannedStep& planned) {
  if (family_of(step.op) == "reduction") return step.list("dim").size() == 1;
  if (step.op == Op::matmul)
    return step.in.size() == 2 && step.attributes.empty() &&
           plan.type(planned.results[0]).dtype == plan.type(planned.inputs[0]).dtype;
  if (step.op == Op::layer_norm) return step.in.size() != 2;
  return step.op != Op::where || step.in.size() == 3;
}

}  // namespace

bool Capabilities::takes_every_form(Op op) const { return op_set > 1 || !is_in_first_op_set(op); }

void Capabilities::keep_to_first_types() {
  dtypes.unknown = DType::int8;
  memory_layouts.unknown = MemoryLayout::nd_sharded;
}

bool Capabilities::shards() const {
  return memory_layouts.has(MemoryLayout::height_sharded) ||
         memory_layouts.has(MemoryLayout::width_sharded) ||
         memory_layouts.has(MemoryLayout::block_sharded) ||
         memory_layouts.has(MemoryLayout::nd_sharded);
}

bool Capabilities::takes(Op op) const {
  const OpSignature& signature = signature_of(op);
  if (is_recorded(op)) return takes_recorded_calls && is_loaded(op);
  if (signature.declaration) {
    const auto can_be_given = [&](const DeclaredInput& input) {
      return !input.count.empty() ||
             (takes_any(dtypes, input.dtypes) && takes_any(layouts, input.layouts) &&
              takes_any(buffer_types, input.buffer_types) &&
              (signature.declaration->is_in_catalogue ||
               takes_any(memory_layouts, input.memory_layouts)));
    };
    return (declared_ops.contains(signature.name) || (ops.listed && ops.has(op))) &&
           std::ranges::all_of(signature.declaration->inputs, can_be_given);
  }
  const auto suits = [&](std::optional<bool> sharded) {
    return !sharded || (*sharded ? shards() : memory_layouts.has(MemoryLayout::interleaved));
  };
  const bool is_offered =
      ops.listed ? ops.has(op) : signature.is_built_in && (op_set > 1 || is_in_first_op_set(op));
  return op == Op::input ||
         (is_offered && suits(signature.from_sharded) && suits(signature.to_sharded) &&
          (!signature.has_indices() || dtypes.has(DType::uint32)));
}

DTypeSet Capabilities::usable_dtypes() const {
  DTypeSet usable;
  for (size_t i = 0; i < kDTypeNames.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtypes.has(dtype) && (!is_block_float(dtype) || layouts.has(Layout::tile)))
      usable.add(dtype);
  }
  return usable;
}

std::optional<std::string> Capabilities::lack(const Case& test_case) const {
  const Plan& plan = test_case.plan();
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = test_case.ops().steps[index];
    if (!takes(step.op)) return fmt::format("op {}", name_of(step.op));
    if (!takes_every_form(step.op) && !has_first_form(step, plan, plan.steps[index]))
      return fmt::format("this form of {}, as its op set is {}", name_of(step.op), op_set);
    if (step.queue != 0 && !takes(Op::wait_for_event)) return "a second queue";
  }
  for (const PlannedTensor& tensor : plan.tensors) {
    if (declaration_of(test_case.ops().steps[tensor.origin].op) != nullptr) continue;
    if (auto lacking = lack_of(*this, tensor.type)) return lacking;
  }
  for (size_t index = 0; own_op && index < plan.steps.size(); ++index) {
    const Step& step = test_case.ops().steps[index];
    if (is_device_op(step.op) && !own_op->accepts(step, plan, index))
      return fmt::format("the call of step {}", index);
  }
  return std::nullopt;
}

}  // namespace tilecheck
