#include "properties/generate/draft.hpp"

#include "case/op_rules.hpp"
#include "case/type_rules.hpp"
#include "properties/generate/repair.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kGrowth = 4;

bool suits(const TensorType& type, const Wanted& wanted) {
  const int64_t rank = rank_of(type.shape);
  return wanted.dtypes.has(type.dtype) && rank >= wanted.min_rank && rank <= wanted.max_rank &&
         (!wanted.image || (rank == 4 && type.shape[1] == 1)) &&
         wanted.sharded.value_or(type.memory.sharded()) == type.memory.sharded();
}

/// Whether an op's result must be sharded or interleaved.
std::optional<bool> required_sharding(Op op) {
  if (op == Op::reshard || op == Op::interleaved_to_sharded) return true;
  if (op == Op::sharded_to_interleaved) return false;
  return std::nullopt;
}

/// The few cases that still hold something that the backend lacks are never run.
Style fitted(Style style, const Capabilities& backend) {
  if (!backend.layouts.has(Layout::tile)) style.tiled = 0;
  if (!backend.layouts.has(Layout::row_major)) style.tiled = 100;
  if (backend.tiles.listed == std::vector{kDefaultTile}) style.odd_tiles = 0;
  if (!backend.buffer_types.has(BufferType::l1)) style.in_l1 = 0;
  if (!backend.buffer_types.has(BufferType::dram)) style.in_l1 = 100;
  if (!backend.shards()) style.sharded = 0;
  return style;
}

}  // namespace

Draft::Draft(Choices& source, const Scope& limits, const Case& start)
    : choices(source),
      scope(limits),
      style(fitted(draw_style(source), limits.backend)),
      case_{start.note, limits.backend.device.value_or(start.device), start.schedule},
      planner_(case_.device) {
  case_.steps.reserve(start.steps.size() + 8);
  for (const Step& step : start.steps) add(step);
}

std::string Draft::new_name() {
  std::string name;
  do {
    name = "t" + std::to_string(next_name_++);
  } while (planner_.find(name) != nullptr);
  return name;
}

void Draft::add(const Step& step) {
  planner_.add(step);
  case_.steps.push_back(step);
  if (has_result(step.op) && !step.into && step.op != Op::read) live_.push_back(step.out);
  if (step.op != Op::deallocate) return;
  for (const std::string& name : step.in) std::erase(live_, name);
}

int64_t Draft::growth_room(const Shape& shape) const {
  const int64_t limit =
      kGrowth * std::min<int64_t>(scope.max_elements, std::max<int64_t>(bulk_of(shape), 1024));
  return std::max<int64_t>(limit / bulk_of(shape), 1);
}

bool Draft::is_affordable(const TensorType& type) const {
  const Size2 size = shardable_size(type);
  const int64_t elements = bulk_of(type.shape);
  return elements <= kGrowth * scope.max_elements &&
         size.height * size.width <= 8 * elements + 16384;
}

void Draft::draw_layout(TensorType& type) {
  const bool tiled = is_block_float(type.dtype) || choices.percent(style.tiled);
  type.layout = tiled ? Layout::tile : Layout::row_major;
  type.tile = tiled ? draw_tile(choices, style) : kDefaultTile;
  if (tiled && !is_affordable(type)) type.tile = {choices.one_of({1, 2, 4}), 16};
}

MemoryConfig Draft::draw_placement(const TensorType& type, std::optional<bool> sharded,
                                   const MemoryConfig* source) {
  const BufferType buffer_type = choices.percent(style.in_l1) ? BufferType::l1 : BufferType::dram;
  if (!sharded.value_or(choices.percent(style.sharded))) return {buffer_type};
  if (source == nullptr || !source->sharded() || !choices.percent(style.like_input)) {
    return draw_memory(choices, type, chip(), buffer_type, draw_sharding(choices));
  }
  // The very same shards in the other memory, where they fit.
  TensorType moved = type;
  moved.memory = *source;
  moved.memory.buffer_type =
      source->buffer_type == BufferType::l1 ? BufferType::dram : BufferType::l1;
  moved.memory.grid = {{0, 0, source->core_count() - 1, 0}};
  if (choices.percent(30) && is_valid_type(moved, chip())) return moved.memory;
  return draw_memory(choices, type, chip(), buffer_type, source->memory_layout);
}

TensorType Draft::draw_type(const Wanted& wanted) {
  const int64_t rank =
      choices.percent(88) ? choices.one_of({1, 2, 2, 3, 3, 4, 4, 4}) : choices.between(0, 8);
  TensorType type{draw_shape(choices, style,
                             wanted.image ? 3 : std::clamp(rank, wanted.min_rank, wanted.max_rank),
                             scope.max_elements)};
  if (wanted.image) type.shape.insert(type.shape.begin() + 1, 1);
  type.dtype = draw_dtype(choices, wanted.dtypes & scope.dtypes);
  draw_layout(type);
  type.memory = draw_placement(type, wanted.sharded);
  return type;
}

std::string Draft::new_input(const TensorType& type) {
  std::string name = new_name();
  add(input_step(name, type, draw_data(choices, style, type.dtype)));
  return name;
}

std::string Draft::operand(const Wanted& wanted) {
  if (!live_.empty() && choices.percent(85)) {
    const std::string name = choices.percent(70) ? live_.back() : choices.pick(live_);
    const TensorType& type = *planner_.find(name);
    if (suits(type, wanted) && bulk_of(type.shape) <= scope.max_elements) return name;
  }
  return new_input(draw_type(wanted));
}

std::string Draft::partner(const Shape& shape, DTypeSet dtypes, const TensorType& first) {
  for (const std::string& name : live_) {
    const TensorType& type = *planner_.find(name);
    if (type.shape == shape && dtypes.has(type.dtype) && choices.percent(25)) return name;
  }
  TensorType type{shape, first.dtype, first.layout, first.tile};
  if (dtypes.has(type.dtype) && is_affordable(type) && choices.percent(style.like_first)) {
    type.memory = first.memory;
    refit_memory(type, chip());
    return new_input(type);
  }
  if (!(dtypes & scope.dtypes).empty() && (!dtypes.has(type.dtype) || choices.percent(25)))
    type.dtype = draw_dtype(choices, dtypes & scope.dtypes);
  if (choices.percent(25) || (is_block_float(type.dtype) && !type.tiled()) || !is_affordable(type))
    draw_layout(type);
  type.memory = draw_placement(type);
  return new_input(type);
}

bool Draft::add_op(Step step) {
  std::vector<const TensorType*> inputs;
  inputs.reserve(step.in.size());
  for (const std::string& name : step.in) inputs.push_back(planner_.find(name));
  Step probe = step;
  probe.memory = MemoryConfig{};
  if (family_of(step.op) == Family::placement) probe.op = Op::to_memory_config;
  const TensorType result = result_type(probe, inputs, nullptr, chip());
  if (!is_affordable(result)) return false;

  const std::optional<bool> sharded = required_sharding(step.op);
  for (const std::string& name : live_) {
    TensorType target = *planner_.find(name);
    const bool placed_well = sharded.value_or(target.memory.sharded()) == target.memory.sharded();
    target.memory = {};
    const bool is_operand = std::ranges::count(step.in, name) > 0;
    if (target == result && placed_well && (!is_operand || works_in_place(step.op)) &&
        choices.percent(15)) {
      step.out = name;
      step.into = true;
      add(step);
      return true;
    }
  }
  if (family_of(step.op) == Family::placement || choices.percent(65))
    step.memory = draw_placement(result, sharded, &inputs[0]->memory);
  step.out = new_name();
  add(step);
  return true;
}

}  // namespace tilecheck
