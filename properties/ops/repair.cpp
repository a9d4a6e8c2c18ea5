#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "case/rules.hpp"
#include "case/validate.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kLargeShardElements = 1 << 18;

/// The nearest extent that is whole units and cuts `whole` into at most `most` pieces.
int64_t fit_extent(int64_t extent, int64_t whole, int64_t unit, int64_t most) {
  return round_up(std::max({extent, ceil_div(whole, most), int64_t{1}}), unit);
}

void refit_nd_shards(TensorType& type, const Chip& chip) {
  MemoryConfig& memory = type.memory;
  const Size2 unit = type.tiled() ? type.tile : Size2{1, 1};
  memory.shard_shape = {fit_extent(memory.shard_shape.height, 1, unit.height, 1),
                        fit_extent(memory.shard_shape.width, 1, unit.width, 1)};
  memory.has_flat_shard &= !type.tiled() && memory.shard_shape.height == 1;
  Shape shard = memory.shard_extents();
  shard.erase(shard.begin(),
              shard.end() - std::min(rank_of(shard), static_cast<int64_t>(most_shard_rank(type))));
  const Shape whole = shardable_extents(type, shard.size());
  for (size_t axis = 0; axis + 2 < shard.size(); ++axis)
    shard[axis] = std::clamp<int64_t>(shard[axis], 1, whole[axis] + 1);
  memory.set_shard_extents(shard);
  if (is_valid_type(type, chip)) return;
  const int64_t cores =
      std::clamp<int64_t>(memory.core_count(), 1, chip.bank_grid(memory.buffer_type).x);
  memory.grid = {{0, 0, cores - 1, 0}};
}

void repair_data(Data& data, const TensorType& type) {
  try {
    check_data(data, type);
  } catch (const InvalidInput&) {
    if (data.values && std::ssize(*data.values) > element_count(type.shape)) {
      data.values->resize(element_count(type.shape));
      return repair_data(data, type);
    }
    data = {.seed = data.seed};
  }
}

void repair_input(Step& step, const Chip& chip) {
  TensorType type{step.shape, step.dtype.value_or(DType::bfloat16),
                  step.layout.value_or(Layout::row_major)};
  check_shape(type.shape, "shape");
  if (is_block_float(type.dtype)) step.layout = type.layout = Layout::tile;
  if (!type.tiled()) step.tile.reset();
  type.tile = step.tile.value_or(kDefaultTile);
  type.memory = step.memory.value_or(MemoryConfig{});
  refit_memory(type, chip);
  if (step.memory) step.memory = type.memory;
  repair_data(step.data, type);
}

void repair_next(OpCase& test_case, Step& step, const Planner& planner) {
  const Chip& chip = planner.plan().chip;
  if (step.op == Op::input) return repair_input(step, chip);
  const TensorType* target = step.into ? planner.find(step.out.at(0)) : nullptr;
  if (step.op == Op::write && target != nullptr) repair_data(step.data, *target);
  const std::vector<const TensorType*> inputs = planner.input_types(step);
  const OpSignature& signature = signature_of(step.op);
  if (!signature.runs_a_program || std::ranges::count(inputs, nullptr) > 0 ||
      std::ssize(inputs) < signature.least_inputs())
    return;
  if (target != nullptr) step.memory = target->memory;
  const bool is_valid = !repair_step(step, inputs, chip).empty();
  if (target != nullptr) step.memory.reset();
  for (size_t i = 0; is_valid && i < inputs.size(); ++i) {
    if (signature.input(i).role != Role::indices || element_count(inputs[i]->shape) == 0) continue;
    for (Step& upload : std::span(test_case.steps.data(), &step)) {
      if (is_upload(upload.op) && upload.out[0] == step.in[i])
        fit_indices(upload.data, *inputs[i], index_limit(step, inputs));
    }
  }
}

/// False if a declared call has changed the steps before it.
bool plan_with_repairs(OpCase& test_case, Planner& planner) {
  for (size_t index = 0; index < test_case.steps.size(); ++index) {
    Step& step = test_case.steps[index];
    if (declaration_of(step.op) != nullptr && is_loaded(step.op)) {
      const std::vector<const TensorType*> inputs = planner.input_types(step);
      if (std::ranges::count(inputs, nullptr) == 0 && refit_declared_call(test_case, index, inputs))
        return false;
    }
    repair_next(test_case, step, planner);
    planner.add(step);
  }
  return true;
}

std::vector<TensorType> fit_step(Step& step, InputTypes inputs, const Chip& chip) {
  fit_attributes(step, inputs[0]->shape, first_values(step, inputs).dtype);
  // All results share the placement, so each in turn may widen it.
  for (TensorType& result : unplaced_results(step, inputs)) {
    if (!step.memory) break;
    result.memory = *step.memory;
    refit_memory(result, chip);
    step.memory = result.memory;
  }
  return result_types(step, inputs, nullptr, chip);
}

}  // namespace

void refit_memory(TensorType& type, const Chip& chip) {
  MemoryConfig& memory = type.memory;
  if (!memory.sharded() || is_valid_type(type, chip)) return;
  if (memory.is_nd()) return refit_nd_shards(type, chip);
  memory.shard_shape.height *= element_count(std::exchange(memory.shard_batch, {}));
  memory.has_flat_shard = false;
  const Size2 whole = shardable_size(type);
  const Size2 unit = type.tiled() ? type.tile : Size2{1, 1};
  const Core size = chip.bank_grid(memory.buffer_type);
  if (whole.height * whole.width == 0) memory.memory_layout = MemoryLayout::block_sharded;
  const bool block = memory.memory_layout == MemoryLayout::block_sharded;
  const bool by_rows = memory.orientation == Orientation::row_major;
  Size2 most{size.x * size.y, size.x * size.y};
  if (block) most = by_rows ? Size2{size.y, size.x} : Size2{size.x, size.y};

  Size2& shard = memory.shard_shape;
  shard = {fit_extent(shard.height, whole.height, unit.height, most.height),
           fit_extent(shard.width, whole.width, unit.width, most.width)};
  if (memory.memory_layout == MemoryLayout::height_sharded) shard.width = whole.width;
  if (memory.memory_layout == MemoryLayout::width_sharded) shard.height = whole.height;
  // A row's shard that is stretched over a column would be gigabytes of padding. It stays
  // oversized.
  if (saturating_multiply(shard.height, shard.width) > kLargeShardElements) {
    shard = {std::min(shard.height, whole.height + unit.height),
             std::min(shard.width, whole.width + unit.width)};
  }
  if (is_valid_type(type, chip)) return;

  const int64_t down = std::max<int64_t>(ceil_div(whole.height, shard.height), 1);
  const int64_t across = std::max<int64_t>(ceil_div(whole.width, shard.width), 1);
  Core needed{std::min(down * across, size.x), ceil_div(down * across, size.x)};
  if (block) needed = by_rows ? Core{across, down} : Core{down, across};
  memory.grid = {{0, 0, needed.x - 1, needed.y - 1}};
}

void fit_indices(Data& data, const TensorType& type, int64_t limit) {
  limit = std::min(limit, integer_range(type.dtype).high);
  if (limit > 0 && stray_index(data, type, limit))
    data = {.seed = data.seed, .low = 0, .high = limit};
}

std::vector<TensorType> repair_step(Step& step, InputTypes inputs, const Chip& chip) {
  try {
    std::vector<TensorType> results = fit_step(step, inputs, chip);
    while (step.out.size() < results.size())
      step.out.push_back(fmt::format("{}_{}", step.out.at(0), step.out.size()));
    step.out.resize(results.size());
    return results;
  } catch (const InvalidInput&) {
    return {};
  }
}

std::optional<Case> repaired(OpCase test_case) {
  try {
    // Two declared calls may want different things of one input, so the rounds are counted.
    for (size_t round = 0; round <= 2 * test_case.steps.size(); ++round) {
      Planner planner(test_case.device);
      if (plan_with_repairs(test_case, planner))
        return Case(std::move(test_case), std::move(planner).finish());
    }
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace tilecheck
