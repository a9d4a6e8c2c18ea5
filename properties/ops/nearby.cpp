#include "properties/ops/nearby.hpp"

#include <fmt/ranges.h>

#include "case/recorded_call.hpp"
#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

/// Of the other axes with the same extent, so many are tried in every combination.
constexpr size_t kMostRelatedAxes = 5;
constexpr int64_t kProductsForAnElement = 64;

std::vector<const TensorType*> inputs_of_call(const Case& call) {
  return call.plan().types(call.plan().steps.back().inputs);
}

std::vector<NamedExtent> extents_of_call(const Case& call) {
  const Step& step = call.ops().steps.back();
  if (is_recorded(step.op))
    return declaration_of(step.op)->declarer->extents(step, inputs_of_call(call));
  std::vector<NamedExtent> extents;
  for (size_t index = 0; index + 1 < call.ops().steps.size(); ++index) {
    const Shape& shape = call.ops().steps[index].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      extents.push_back({fmt::format("t{}.{}", index, axis), shape[axis]});
  }
  return extents;
}

struct InputAxis {
  size_t input;
  size_t axis;
};

/// The sets of other axes that may be the same dim as this one, the likeliest first.
std::vector<std::vector<InputAxis>> related_axes(const OpCase& call, InputAxis own) {
  const Shape& shape = call.steps[own.input].shape;
  std::vector<InputAxis> equal;
  std::vector<std::vector<InputAxis>> sets(1);
  for (size_t input = 0; input + 1 < call.steps.size(); ++input) {
    const Shape& other = call.steps[input].shape;
    for (size_t axis = 0; input != own.input && axis < other.size(); ++axis) {
      if (other[axis] != shape[own.axis]) continue;
      if (equal.size() < kMostRelatedAxes) equal.push_back({input, axis});
      // An extent of 1 in another shape is most likely there to be broadcast.
      if (other.size() - axis == shape.size() - own.axis && (other[axis] != 1 || other == shape))
        sets[0].push_back({input, axis});
    }
  }
  for (size_t bits = 0; bits < size_t{1} << equal.size(); ++bits) {
    std::vector<InputAxis>& set = sets.emplace_back();
    for (size_t i = 0; i < equal.size(); ++i) {
      if ((bits >> i & 1) != 0) set.push_back(equal[i]);
    }
  }
  return sets;
}

/// A reshape and a slice name the extents of their input.
void follow_extent(Step& step, size_t axis, int64_t before, int64_t after) {
  if (step.op == Op::slice && step.list("ends")[axis] == before) {
    Ints ends = step.list("ends");
    ends[axis] = after;
    step.set("ends", ends);
  }
  if (step.op != Op::reshape || std::ranges::count(step.shape, -1) > 0) return;
  auto found = std::ranges::find(step.shape, before);
  if (found == step.shape.end())
    found = std::ranges::find_if(step.shape,
                                 [&](int64_t n) { return n > 1 && n * after % before == 0; });
  if (found != step.shape.end()) *found = *found * after / before;
}

std::optional<Case> built_in_with_extent(const Case& call, const NamedExtent& change) {
  const InputAxis own{std::stoul(change.name.substr(1)),
                      std::stoul(change.name.substr(change.name.find('.') + 1))};
  const int64_t before = call.ops().steps[own.input].shape[own.axis];
  for (std::vector<InputAxis>& axes : related_axes(call.ops(), own)) {
    OpCase edited = call.ops();
    axes.push_back(own);
    for (const auto [input, axis] : axes) edited.steps[input].shape[axis] = change.value;
    if (before > 0) follow_extent(edited.steps.back(), own.axis, before, change.value);
    if (std::optional<Case> valid = repaired(std::move(edited))) return valid;
  }
  return std::nullopt;
}

int64_t recut_side(int64_t side, int64_t pieces, int64_t whole) {
  return round_up(std::max<int64_t>(ceil_div(whole, std::max<int64_t>(pieces, 1)), 1),
                  side % 32 == 0 ? 32 : 1);
}

/// A model keeps its grid, and cuts a tensor of another size into as many shards.
MemoryConfig recut(const TensorType& before, const TensorType& after) {
  MemoryConfig memory = before.memory;
  if (memory.is_nd()) return after.memory;
  const Size2 was = shardable_size(before);
  const Size2 is = shardable_size(after);
  for (const auto side : {&Size2::height, &Size2::width}) {
    int64_t& extent = memory.shard_shape.*side;
    if (was.*side != is.*side) extent = recut_side(extent, ceil_div(was.*side, extent), is.*side);
  }
  return memory;
}

std::optional<Case> with_extent(const Case& call, const NamedExtent& change) {
  std::optional<Case> changed;
  try {
    OpCase edited = call.ops();
    if (is_recorded(edited.steps.back().op)) {
      refit_recorded_call(edited, edited.steps.size() - 1, inputs_of_call(call), change);
      changed = repaired(std::move(edited));
    } else {
      changed = built_in_with_extent(call, change);
    }
  } catch (const BrokenRule&) {
    return std::nullopt;
  }
  if (!changed) return std::nullopt;
  OpCase placed = changed->ops();
  for (size_t index = 0; index < placed.steps.size(); ++index) {
    const TensorType& before = call.plan().type(call.plan().steps[index].results[0]);
    if (placed.steps[index].memory && before.memory.sharded())
      placed.steps[index].memory =
          recut(before, changed->plan().type(changed->plan().steps[index].results[0]));
  }
  return placed == changed->ops() ? changed : repaired(std::move(placed));
}

Change of_extent(const Case& call, const NamedExtent& extent, int64_t value) {
  return [=]() -> std::optional<NearbyCall> {
    const std::optional<Case> changed = with_extent(call, {extent.name, value});
    if (!changed) return std::nullopt;
    if (extent.name.find('.') == std::string::npos)
      return NearbyCall{fmt::format("{} {} to {}", extent.name, extent.value, value), *changed};
    // Another input may have led to the same call, which must then have the same name.
    std::vector<std::string> parts;
    for (size_t i = 0; i + 1 < call.ops().steps.size(); ++i) {
      const Step& input = call.ops().steps[i];
      if (const Shape& shape = changed->ops().steps[i].shape;
          shape != input.shape && parts.size() < 3)
        parts.push_back(
            fmt::format("{} {} to {}", input.out[0], to_text(input.shape), to_text(shape)));
    }
    return NearbyCall{fmt::format("{}", fmt::join(parts, ", ")), *changed};
  };
}

Change of_edit(const Case& call, const std::string& text, const Edit& edit) {
  return [=]() -> std::optional<NearbyCall> {
    OpCase edited = call.ops();
    edit(edited);
    if (edited == call.ops()) return std::nullopt;
    const std::optional<Case> valid = repaired(std::move(edited));
    return valid ? std::optional(NearbyCall{text, *valid}) : std::nullopt;
  };
}

void add_type_changes(const Case& call, std::vector<Change>& changes) {
  const std::vector<Step>& steps = call.ops().steps;
  for (size_t index = 0; index < steps.size(); ++index) {
    MemoryConfig moved = call.plan().type(call.plan().steps[index].results[0]).memory;
    if (is_recorded(steps[index].op) && !steps[index].memory) continue;
    moved.buffer_type = moved.buffer_type == BufferType::l1 ? BufferType::dram : BufferType::l1;
    const std::string name = index + 1 < steps.size() ? steps[index].out[0] : "the result";
    changes.push_back(of_edit(call, fmt::format("{} in {}", name, name_of(moved.buffer_type)),
                              [=](OpCase& edited) { edited.steps[index].memory = moved; }));
  }
  const DType own = call.plan().type(0).dtype;
  for (const DType dtype : is_float(own)
                               ? std::vector{DType::bfloat16, DType::float32, DType::bfloat8_b}
                               : std::vector{DType::int32, DType::uint32}) {
    if (dtype == own || (is_block_float(dtype) && !call.plan().type(0).tiled())) continue;
    changes.push_back(of_edit(
        call, fmt::format("{} to {}", name_of(own), name_of(dtype)), on_steps([=](Step& step) {
          if (step.op == Op::input && step.dtype.value_or(DType::bfloat16) == own)
            step.dtype = dtype;
        })));
  }
}

/// On so many more or fewer cores, which repair then finds.
void spread(MemoryConfig& memory, int64_t times, int64_t over) {
  int64_t& side = memory.memory_layout == MemoryLayout::width_sharded ? memory.shard_shape.width
                                                                      : memory.shard_shape.height;
  side = recut_side(side, times, side * over);
  if (!memory.is_nd()) memory.grid.clear();
}

void add_grid_changes(const Case& call, const Scope& scope, std::vector<Change>& changes) {
  const auto add = [&](const char* text, const std::function<void(MemoryConfig&)>& change) {
    changes.push_back(of_edit(call, text, on_steps([change](Step& step) {
                                if (step.memory && step.memory->sharded()) change(*step.memory);
                              })));
  };
  add("the other orientation", [](MemoryConfig& memory) {
    memory.orientation = memory.orientation == Orientation::row_major ? Orientation::col_major
                                                                      : Orientation::row_major;
    if (memory.memory_layout != MemoryLayout::block_sharded) return;
    for (CoreRange& range : memory.grid) range = {range.y0, range.x0, range.y1, range.x1};
  });
  add("a grid with one more row of cores", [](MemoryConfig& memory) { ++memory.grid.back().y1; });
  add("shards half as large", [](MemoryConfig& memory) { spread(memory, 2, 1); });
  add("shards twice as large", [](MemoryConfig& memory) { spread(memory, 1, 2); });
  if (scope.backend.device) return;
  const Core grid = call.plan().chip.grid;
  changes.push_back(
      of_edit(call, fmt::format("a chip with {}x{} cores", grid.x, grid.y - 1),
              [=](OpCase& edited) { edited.device.grid = Core{grid.x, grid.y - 1}; }));
}

}  // namespace

std::vector<Change> changes_of(const Case& call, const Scope& scope) {
  std::vector<NamedExtent> extents = extents_of_call(call);
  // The last dims of the first input decide the most.
  std::ranges::sort(extents, {}, [](const NamedExtent& extent) {
    return std::tuple(extent.name.substr(0, 2), extent.value == 1, ~extent.name.back());
  });
  std::vector<Change> changes;
  const auto add_extents = [&](const auto& value_for) {
    for (const NamedExtent& extent : extents) {
      if (const int64_t value = value_for(extent.value); value > 0)
        changes.push_back(of_extent(call, extent, value));
    }
  };
  add_extents([](int64_t n) { return n + 1; });
  add_extents([](int64_t n) { return n - 1; });
  add_extents([](int64_t n) { return n > 1 ? n + 32 : 0; });
  add_extents([](int64_t n) { return n - 32; });
  add_type_changes(call, changes);
  add_grid_changes(call, scope, changes);
  add_extents([](int64_t n) { return n > 1 && n != 32 ? 2 * n : 0; });
  add_extents([](int64_t n) { return n > 2 && n != 64 ? n / 2 : 0; });
  return changes;
}

bool is_small_enough(const Case& test_case, int64_t most_elements) {
  int64_t products = workload_of(test_case.ops(), test_case.plan()).products;
  for (size_t index = 0; index < test_case.ops().steps.size(); ++index) {
    const PlannedStep& planned = test_case.plan().steps[index];
    const std::string_view name = name_of(test_case.ops().steps[index].op);
    if (!is_recorded(test_case.ops().steps[index].op) || planned.inputs.size() < 2) continue;
    // What each element of the result takes: a row of the weights, or all keys twice.
    const Shape& second = test_case.plan().type(planned.inputs[1]).shape;
    const auto is_a = [&](const char* kind) { return name.find(kind) != std::string_view::npos; };
    int64_t depth =
        is_a("matmul") || is_a("linear") || is_a("attention") ? extent_from_end(second, 2) : 0;
    if (is_a("conv")) depth = element_count(second) / std::max<int64_t>(second[0], 1);
    products += depth * element_count(test_case.plan().type(planned.results[0]).shape);
  }
  return products <= kProductsForAnElement * most_elements &&
         std::ranges::all_of(test_case.plan().tensors, [&](const PlannedTensor& tensor) {
           return element_count(tensor.type.shape) <= most_elements;
         });
}

Case scaled_down(Case call, int64_t most_elements) {
  if (is_small_enough(call, most_elements)) return call;
  // It was made for the full size.
  OpCase plain = call.ops();
  drop_option(plain.steps.back(), "program_config");
  call = repaired(std::move(plain)).value_or(call);
  for (bool has_shrunk = true; has_shrunk && !is_small_enough(call, most_elements);) {
    std::vector<NamedExtent> extents = extents_of_call(call);
    std::ranges::sort(extents, {},
                      [](const NamedExtent& each) { return std::pair(-each.value, each.name); });
    const int64_t elements = workload_of(call.ops(), call.plan()).elements;
    has_shrunk = std::ranges::any_of(extents, [&](const NamedExtent& extent) {
      const int64_t unit = extent.value >= 64 ? std::min<int64_t>(extent.value / 64 * 32, 64) : 1;
      const int64_t half = extent.value / (2 * unit) * unit + extent.value % unit;
      const std::optional<Case> smaller =
          half > 0 ? with_extent(call, {extent.name, half}) : std::nullopt;
      if (!smaller || workload_of(smaller->ops(), smaller->plan()).elements >= elements)
        return false;
      call = *smaller;
      return true;
    });
  }
  return call;
}

}  // namespace tilecheck
