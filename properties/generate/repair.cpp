#include "properties/generate/repair.hpp"

#include <algorithm>
#include <numeric>

#include "case/op_rules.hpp"
#include "case/type_rules.hpp"
#include "case/validate.hpp"
#include "case/whole_units.hpp"
#include "properties/generate/draw_types.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kLargeShardElements = 1 << 18;

/// The nearest extent that is whole units and cuts `whole` into at most `most` pieces.
int64_t fit_extent(int64_t extent, int64_t whole, int64_t unit, int64_t most) {
  return round_up(std::max({extent, ceil_div(whole, most), int64_t{1}}), unit);
}

template <class T>
void fit_length(std::vector<T>& list, size_t length, T filler) {
  std::ranges::reverse(list);
  list.resize(length, filler);
  std::ranges::reverse(list);
}

void fit_reshape(Shape& shape, int64_t elements) {
  if (std::ranges::count(shape, -1) == 0 && element_count(shape) == elements) return;
  if (shape.empty()) shape = {1};
  for (size_t axis = shape.size(); axis-- > 1;) {
    shape[axis] = elements == 0 ? 1 : std::gcd(std::max<int64_t>(shape[axis], 1), elements);
    elements /= shape[axis];
  }
  shape[0] = elements;
}

void fit_attributes(Step& step, const TensorType& first) {
  const size_t rank = first.shape.size();
  const auto axes = static_cast<int64_t>(std::max<size_t>(rank, 1));
  for (int64_t* dim : {&step.dim, &step.dim0, &step.dim1}) *dim = std::clamp(*dim, -axes, axes - 1);
  if (step.op == Op::reshape) fit_reshape(step.shape, element_count(first.shape));
  if (step.op == Op::permute && step.dims.size() != rank) {
    step.dims.resize(rank);
    std::iota(step.dims.rbegin(), step.dims.rend(), 0);
  }
  if (step.op == Op::slice) {
    fit_length<int64_t>(step.begins, rank, 0);
    fit_length<int64_t>(step.ends, rank, 1);
    if (!step.step.empty()) fit_length<int64_t>(step.step, rank, 1);
  }
  if (step.op == Op::pad) fit_length(step.padding, rank, {});
  if (step.op == Op::repeat && step.repeat_counts.size() < rank)
    fit_length<int64_t>(step.repeat_counts, rank, 1);
  if (step.op == Op::group_norm)
    step.num_groups =
        std::max<int64_t>(std::gcd(step.num_groups, extent_from_end(first.shape, 1)), 1);
  if (is_float(first.dtype)) return;
  if (step.scalar && !step.scalar->is_integer) step.scalar = Scalar::of_integer(3);
  if (!step.value.is_integer) step.value = Scalar::of_integer(3);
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

void repair_next(Step& step, const Planner& planner) {
  const Chip& chip = planner.plan().chip;
  if (step.op == Op::input) return repair_input(step, chip);
  const TensorType* target = step.into ? planner.find(step.out) : nullptr;
  if (step.op == Op::write && target != nullptr) repair_data(step.data, *target);
  std::vector<TensorType> inputs;
  for (const std::string& name : step.in) {
    if (const TensorType* type = planner.find(name)) inputs.push_back(*type);
  }
  if (!is_device_op(step.op) || inputs.size() != step.in.size() ||
      std::ssize(inputs) < signature_of(step.op).min_inputs)
    return;
  if (target != nullptr) step.memory = target->memory;
  repair_step(step, inputs, chip);
  if (target != nullptr) step.memory.reset();
}

}  // namespace

void refit_memory(TensorType& type, const Chip& chip) {
  MemoryConfig& memory = type.memory;
  if (!memory.sharded() || is_valid_type(type, chip)) return;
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

std::optional<TensorType> repair_step(Step& step, std::span<const TensorType> inputs,
                                      const Chip& chip) {
  std::vector<const TensorType*> types;
  for (const TensorType& input : inputs) types.push_back(&input);
  const auto attempt = [&](const Step& candidate) -> std::optional<TensorType> {
    try {
      return result_type(candidate, types, nullptr, chip);
    } catch (const InvalidInput&) {
      return std::nullopt;
    }
  };
  if (auto result = attempt(step)) return result;
  fit_attributes(step, inputs[0]);
  Step unplaced = step;
  unplaced.memory = MemoryConfig{};
  if (family_of(step.op) == Family::placement) unplaced.op = Op::to_memory_config;
  std::optional<TensorType> result = attempt(unplaced);
  if (!result) return std::nullopt;
  if (step.memory) {
    result->memory = *step.memory;
    refit_memory(*result, chip);
    step.memory = result->memory;
  }
  return attempt(step);
}

bool repair(Case& test_case) {
  try {
    Planner planner(test_case.device);
    for (Step& step : test_case.steps) {
      repair_next(step, planner);
      planner.add(step);
    }
    std::move(planner).finish();
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

void vary_attributes(Choices& choices, Step& step, const TensorType& first) {
  const OpSignature& signature = signature_of(step.op);
  const int64_t last_axis = std::max<int64_t>(rank_of(first.shape) - 1, 0);
  if (signature.takes(Attribute::dim)) step.dim = choices.between(0, last_axis);
  if (signature.takes(Attribute::dim0)) step.dim0 = choices.between(0, last_axis);
  if (signature.takes(Attribute::num_groups)) step.num_groups = choices.between(1, 8);
  if (step.op == Op::upsample) std::swap(step.scale.height, step.scale.width);
  if (!step.activations.empty())
    step.activations.back() = choices.one_of({Op::relu, Op::neg, Op::abs});
  for (Ints* list : {&step.shape, &step.dims, &step.repeat_counts}) choices.shuffle(*list);
  for (Padding& padding : step.padding) std::swap(padding.before, padding.after);
  // The same extents, from another corner.
  for (size_t axis = 0; axis < step.begins.size(); ++axis) {
    if (step.begins[axis] <= 0 || step.ends[axis] <= 0) continue;
    --step.begins[axis];
    --step.ends[axis];
  }
}

}  // namespace tilecheck
