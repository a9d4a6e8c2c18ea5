#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

double weight_of(const MemoryConfig& memory) {
  double weight = memory.buffer_type == BufferType::l1 ? 2 : 1;
  if (!memory.sharded()) return weight;
  weight += 10 + (memory.memory_layout == MemoryLayout::block_sharded ? 2 : 0) +
            (memory.orientation == Orientation::col_major ? 2 : 0);
  if (memory.is_nd()) weight += 4;
  for (const int64_t extent : memory.shard_batch) weight += 1 + static_cast<double>(extent) / 64;
  for (const CoreRange& range : memory.grid)
    weight += static_cast<double>(2 + range.x1 + range.y1 + range.x0 + range.y0) / 64;
  return weight + static_cast<double>(memory.shard_shape.height + memory.shard_shape.width) / 64;
}

double weight_of(const Step& step) {
  double weight = weight_of_attributes(step) + weight_of_arguments(step) +
                  (step.memory ? weight_of(*step.memory) : 0);
  for (const int64_t extent : step.shape) weight += 1 + std::abs(static_cast<double>(extent)) / 64;
  const bool is_iota = step.data.fill == Fill::iota;
  for (const bool unusual :
       {step.into, step.queue != 0, step.layout == Layout::tile, step.tile.has_value(), !is_iota,
        !is_iota && step.data != Data{}, step.dtype && step.op != Op::input})
    weight += unusual ? 1 : 0;
  return weight + static_cast<double>(step.data.period) / 64 +
         static_cast<double>(step.dtype.value_or(DType::bfloat16)) +
         static_cast<double>(step.in.size() + step.out.size());
}

}  // namespace

Complexity complexity_of(const Case& test_case) {
  const auto& [device, timing_seed, steps, custom_op] = test_case.ops();
  double overrides = 0;
  for (const bool unusual :
       {device.arch != Arch{}, device.release != Release{}, device.grid.has_value(),
        device.l1_bytes.has_value(), device.dram_banks.has_value(), device.l1_alignment.has_value(),
        device.dram_alignment.has_value(), timing_seed != 0})
    overrides += unusual ? 1 : 0;
  double weight = 0;
  for (const Step& step : steps) weight += weight_of(step);
  return {static_cast<double>(op_count(test_case.ops())), static_cast<double>(steps.size()),
          static_cast<double>(workload_of(test_case.ops(), test_case.plan()).elements), overrides,
          weight};
}

}  // namespace tilecheck
