#include "properties/ops/draft.hpp"

#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/draw_types.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kGrowth = 4;

bool suits(const TensorType& type, const Wanted& wanted) {
  return wanted.dtypes.has(type.dtype) &&
         (!wanted.dims || Extents().bind(*wanted.dims, type.shape)) &&
         wanted.sharded.value_or(type.memory.sharded()) == type.memory.sharded();
}

/// Grows the shape to whole tiles and to the least size, and then cuts it to the greatest.
void fit_to_filters(Choices& choices, const Scope& scope, Shape& shape) {
  if (shape.empty()) return;
  const auto unit_of = [&](size_t axis) {
    return scope.tile_aligned && axis + 2 >= shape.size() ? 32 : 1;
  };
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = round_up(std::max<int64_t>(shape[axis], 1), unit_of(axis));
  while (element_count(shape) < scope.min_elements) {
    const size_t axis =
        choices.between(std::max<int64_t>(rank_of(shape) - 3, 0), rank_of(shape) - 1);
    shape[axis] += round_up(choices.between(1, shape[axis]), unit_of(axis));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t most = scope.max_elements / (element_count(shape) / shape[axis]);
    shape[axis] =
        std::clamp<int64_t>(most / unit_of(axis) * unit_of(axis), unit_of(axis), shape[axis]);
  }
}

/// The few cases that still hold something that the backend lacks are never run.
Style fitted(Style style, const Capabilities& backend) {
  if (!backend.layouts.has(Layout::tile)) style.tiled = 0;
  if (!backend.layouts.has(Layout::row_major)) style.tiled = 100;
  if (backend.tiles.listed == std::vector{kDefaultTile}) style.odd_tiles = 0;
  if (!backend.buffer_types.has(BufferType::l1)) style.in_l1 = 0;
  if (!backend.buffer_types.has(BufferType::dram)) style.in_l1 = 100;
  if (!backend.shards()) style.sharded = 0;
  if (!backend.memory_layouts.has(MemoryLayout::interleaved)) style.sharded = 100;
  return style;
}

}  // namespace

Draft::Draft(Choices& source, const Scope& limits, const OpCase& start)
    : choices(source),
      scope(limits),
      style(fitted(draw_style(source, limits), limits.backend)),
      case_{limits.backend.device.value_or(start.device), start.timing_seed},
      planner_(case_.device) {
  if (limits.backend.own_op) case_.custom_op = limits.backend.own_op->executable;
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

void Draft::add(Step step) {
  planner_.add(step);
  for (const TensorId id : plan().steps.back().overwritten)
    std::erase(live_, plan().tensors[id].name);
  if (!step.into && step.op != Op::read && !signature_of(step.op).declaration)
    live_.insert(live_.end(), step.out.begin(), step.out.end());
  for (size_t i = 0; i < step.in.size(); ++i) {
    if (step.op == Op::deallocate || signature_of(step.op).input(i).role == Role::indices)
      std::erase(live_, step.in[i]);
  }
  case_.steps.push_back(std::move(step));
}

void Draft::add_call(Step step) {
  add(std::move(step));
  choose_telling_data(choices, style, case_, plan(), case_.steps.size() - 1);
}

int64_t Draft::growth_room(const Shape& shape) const {
  const int64_t limit =
      kGrowth * std::min<int64_t>(scope.max_elements, std::max<int64_t>(bulk_of(shape), 1024));
  return std::max<int64_t>(limit / bulk_of(shape), 1);
}

bool Draft::is_affordable(const TensorType& type) const {
  const Size2 size = shardable_size(type);
  const int64_t elements = bulk_of(type.shape);
  // Models have tall tensors that fill a small part of each tile.
  const int64_t most_stored =
      std::max(8 * elements, style.model ? kGrowth * scope.max_elements : 0);
  return elements <= kGrowth * scope.max_elements &&
         size.height * size.width <= most_stored + 16384;
}

void Draft::draw_layout(TensorType& type) {
  const bool tiled = is_block_float(type.dtype) || choices.percent(style.tiled);
  type.layout = tiled ? Layout::tile : Layout::row_major;
  type.tile = tiled ? draw_tile(choices, style) : kDefaultTile;
  if (tiled && !is_affordable(type)) type.tile = {choices.one_of({1, 2, 4}), 16};
}

MemoryConfig Draft::draw_model_placement(TensorType type, bool sharded, bool may_interleave,
                                         const MemoryConfig* source) {
  const Capabilities& allowed = scope.backend;
  // Libraries shard in L1 far more than in DRAM.
  const bool in_l1 = choices.percent(sharded ? std::max<int64_t>(style.in_l1, 92) : style.in_l1);
  const bool has_dram = allowed.buffer_types.has(BufferType::dram);
  type.memory = {in_l1 && allowed.buffer_types.has(BufferType::l1) ? BufferType::l1
                                                                   : BufferType::dram};
  if (sharded) {
    const bool follows = source != nullptr && source->sharded() && choices.percent(50);
    const MemoryLayout layout =
        follows ? source->memory_layout : draw_sharding(choices, allowed.memory_layouts);
    type.memory = draw_model_shards(choices, type, chip(), type.memory.buffer_type, layout);
  }
  if (type.memory.buffer_type == BufferType::dram || !has_dram || fits_l1_well(type, chip()))
    return type.memory;
  if (may_interleave) return {};
  return draw_model_shards(choices, type, chip(), BufferType::dram, type.memory.memory_layout);
}

MemoryConfig Draft::draw_placement(const TensorType& type, std::optional<bool> sharded,
                                   const MemoryConfig* source) {
  if (style.model) {
    const bool may_interleave =
        !sharded.value_or(false) && scope.backend.memory_layouts.has(MemoryLayout::interleaved);
    return draw_model_placement(type, sharded.value_or(choices.percent(style.sharded)),
                                may_interleave, source);
  }
  const BufferType buffer_type = choices.percent(style.in_l1) ? BufferType::l1 : BufferType::dram;
  if (!sharded.value_or(choices.percent(style.sharded))) return {buffer_type};
  if (source == nullptr || !source->sharded() || !choices.percent(style.like_input)) {
    return draw_memory(choices, type, chip(), buffer_type,
                       draw_sharding(choices, scope.backend.memory_layouts));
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

Shape Draft::draw_input_shape(const Wanted& wanted) {
  int64_t rank =
      choices.percent(88) ? choices.one_of({1, 2, 2, 3, 3, 4, 4, 4}) : choices.between(0, 8);
  if (style.model) rank = choices.one_of({2, 2, 3, 4, 4, 4});
  rank = std::max<int64_t>({rank, scope.tile_aligned ? 2 : 0, scope.min_elements > 1 ? 1 : 0});
  static const Dims any_dims("...");
  const Dims& dims = wanted.dims ? *wanted.dims : any_dims;
  const auto is_free = [](const std::string& name) { return !Extents().find(name); };
  const int64_t free = std::ranges::count_if(dims.names, is_free);
  rank = dims.has_leading ? std::clamp(rank, free, limits::kRank + free - std::ssize(dims.names))
                          : free;
  Shape shape = style.model ? draw_model_shape(choices, rank, scope.max_elements)
                            : draw_shape(choices, style, rank, scope.max_elements);
  if (scope.tile_aligned || scope.min_elements > 0) fit_to_filters(choices, scope, shape);
  for (size_t back = 1; back <= dims.names.size(); ++back) {
    if (const auto fixed = Extents().find(dims.names[dims.names.size() - back]))
      shape.insert(shape.end() - static_cast<ptrdiff_t>(back - 1), *fixed);
  }
  return shape;
}

void Draft::take_usual_form(TensorType& type, const Wanted& wanted) {
  TensorType usual{type.shape, DType::bfloat16, Layout::tile};
  wanted.usual_form(choices, usual);
  if (usual.memory.sharded())
    usual.memory =
        draw_model_shards(choices, usual, chip(), BufferType::l1, usual.memory.memory_layout);
  if (scope.dtypes.has(usual.dtype) && bulk_of(usual.shape) <= scope.max_elements) type = usual;
}

TensorType Draft::draw_type(const Wanted& wanted) {
  TensorType type{draw_input_shape(wanted)};
  const DTypeSet dtypes = wanted.dtypes & scope.dtypes;
  type.dtype = style.model ? draw_model_dtype(choices, dtypes) : draw_dtype(choices, dtypes);
  draw_layout(type);
  type.memory = draw_placement(type, wanted.sharded);
  if (style.model && wanted.usual_form != nullptr && choices.percent(75))
    take_usual_form(type, wanted);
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
    const bool has_own_form = style.model && wanted.usual_form != nullptr;
    // Indices are made whatever the scope's dtypes.
    const bool is_in_scope =
        scope.dtypes.has(type.dtype) && bulk_of(type.shape) <= scope.max_elements;
    if (suits(type, wanted) && is_in_scope && !has_own_form) return name;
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
    // A model's weights, unlike its second activations, are seldom sharded.
    if (style.model && shape != first.shape && choices.percent(80) &&
        scope.backend.memory_layouts.has(MemoryLayout::interleaved))
      type.memory = draw_placement(type, false);
    return new_input(type);
  }
  if (!(dtypes & scope.dtypes).empty() && (!dtypes.has(type.dtype) || choices.percent(25)))
    type.dtype = draw_dtype(choices, dtypes & scope.dtypes);
  if (choices.percent(25) || (is_block_float(type.dtype) && !type.tiled()) || !is_affordable(type))
    draw_layout(type);
  type.memory = draw_placement(type);
  return new_input(type);
}

/// Now and then an op writes into a tensor that is there.
bool Draft::draw_target(Step& step, const TensorType& result) {
  const OpSignature& signature = signature_of(step.op);
  for (const std::string& name : live_) {
    const auto& [shape, dtype, layout, tile, memory] = *planner_.find(name);
    const bool fits = shape == result.shape && dtype == result.dtype && layout == result.layout &&
                      tile == result.tile &&
                      signature.to_sharded.value_or(memory.sharded()) == memory.sharded();
    if (!fits || (std::ranges::count(step.in, name) > 0 && !signature.works_in_place) ||
        !choices.percent(15))
      continue;
    step.out = {name};
    return step.into = true;
  }
  return false;
}

bool Draft::add_op(Step step) {
  const OpSignature& signature = signature_of(step.op);
  const std::vector<const TensorType*> inputs = input_types(step);
  std::vector<TensorType> results;
  try {
    results = unplaced_results(step, inputs);
  } catch (const BrokenRule&) {
    return false;
  }
  if (!std::ranges::all_of(results, [&](const TensorType& type) { return is_affordable(type); }))
    return false;
  if (signature.has_several_results || !draw_target(step, results[0])) {
    // Left to itself a result may be interleaved.
    if (signature.only_places() || choices.percent(style.model ? 30 : 65) ||
        !scope.backend.memory_layouts.has(MemoryLayout::interleaved))
      step.memory = draw_placement(results[0], signature.to_sharded, &inputs[0]->memory);
    for (TensorType& result : results) {
      result.memory = step.memory.value_or(MemoryConfig{});
      // Shards that suit one result may not suit another.
      if (results.size() > 1 && !is_valid_type(result, chip()))
        step.memory = MemoryConfig{result.memory.buffer_type};
      step.out.push_back(new_name());
    }
  }
  add_call(std::move(step));
  return true;
}

}  // namespace tilecheck
