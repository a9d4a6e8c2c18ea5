#include "case/capabilities.hpp"

#include <fmt/format.h>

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

}  // namespace

bool Capabilities::shards() const {
  return memory_layouts.has(MemoryLayout::height_sharded) ||
         memory_layouts.has(MemoryLayout::width_sharded) ||
         memory_layouts.has(MemoryLayout::block_sharded);
}

bool Capabilities::takes(Op op) const {
  const bool needs_shards = family_of(op) == Family::placement && op != Op::to_memory_config;
  const bool needs_interleaved = needs_shards && op != Op::reshard;
  return op == Op::input || (ops.has(op) && (!needs_shards || shards()) &&
                             (!needs_interleaved || memory_layouts.has(MemoryLayout::interleaved)));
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

std::optional<std::string> Capabilities::lack(const Case& test_case, const Plan& plan) const {
  for (const Step& step : test_case.steps) {
    if (!takes(step.op)) return fmt::format("op {}", name_of(step.op));
    if (step.queue != 0 && !takes(Op::wait_for_event)) return "a second queue";
  }
  for (const PlannedTensor& tensor : plan.tensors) {
    if (auto lacking = lack_of(*this, tensor.type)) return lacking;
  }
  for (size_t index = 0; stand_in && index < plan.steps.size(); ++index) {
    const Step& step = test_case.steps[index];
    if (is_device_op(step.op) && !stand_in->accepts(step, plan, index))
      return fmt::format("the call of step {}", index);
  }
  return std::nullopt;
}

}  // namespace tilecheck
