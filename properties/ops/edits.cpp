#include "properties/ops/edits.hpp"

#include <algorithm>
#include <set>

#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"

namespace tilecheck {
namespace {

void rename_uses(OpCase& test_case, size_t after, const std::string& from, const std::string& to) {
  for (Step& step : std::span(test_case.steps).subspan(after + 1)) {
    std::ranges::replace(step.in, from, to);
    if (step.into) std::ranges::replace(step.out, from, to);
  }
}

/// Takes the axis `back` places from the end out of every input, and out of what refers to it.
void remove_axis(OpCase& test_case, const Plan& plan, size_t back) {
  for (size_t index = 0; index < test_case.steps.size(); ++index) {
    Step& step = test_case.steps[index];
    if (step.op == Op::input && back <= step.shape.size())
      step.shape.erase(step.shape.end() - static_cast<ptrdiff_t>(back));
    if (!is_device_op(step.op)) continue;
    const Shape& first = plan.type(plan.steps[index].inputs[0]).shape;
    if (back <= first.size()) drop_axis_from_attributes(step, first, back);
  }
}

void remove_traces(OpCase& test_case) {
  std::erase_if(test_case.steps, [](const Step& step) { return step.gives("trace"); });
}

void use_one_queue(OpCase& test_case) {
  std::erase_if(test_case.steps, [](const Step& step) { return step.gives("event"); });
  for (Step& step : test_case.steps) step.queue = 0;
}

class StepEdits {
 public:
  explicit StepEdits(const Case& test_case)
      : whole_(test_case), case_(test_case.ops()), plan_(test_case.plan()) {}

  std::vector<Edit> list(bool may_change_device) && {
    add_step_removals();
    if (may_change_device) add_device_changes();
    add_wholesale_changes();
    add_extent_changes();
    for (size_t index = 0; index < case_.steps.size(); ++index) {
      if (declaration_of(case_.steps[index].op) != nullptr)
        add_declared_edits(whole_, index, edits_);
      add_placement_changes(index);
      add_attribute_changes(index);
      add_operand_changes(index);
    }
    return std::move(edits_);
  }

 private:
  template <class Change>
  void on_step(size_t index, const Change& change) {
    edits_.emplace_back([index, change](OpCase& test_case) { change(test_case.steps[index]); });
  }

  /// Calls that must stay alike, to share a cached program, have to change together.
  template <class Change>
  void on_all_steps(const Change& change) {
    edits_.push_back(on_steps(change));
  }

  /// Tries smaller values for the number that `field` picks out of a step.
  template <class Field>
  void reduce(size_t index, int64_t floor, Field field) {
    Step step = case_.steps[index];
    for (const int64_t value : smaller_values(field(step), floor))
      on_step(index, [=](Step& target) { field(target) = value; });
  }

  void add_step_removals() {
    edits_.emplace_back(remove_traces);
    edits_.emplace_back(use_one_queue);
    for (size_t keep = 1; keep < case_.steps.size(); keep *= 2)
      edits_.emplace_back([keep](OpCase& test_case) { test_case.steps.resize(keep); });
    for (size_t index = case_.steps.size(); index-- > 0;) {
      const Step& step = case_.steps[index];
      edits_.emplace_back([index](OpCase& test_case) { remove_step(test_case, index); });
      if (!is_device_op(step.op)) continue;
      const auto results = plan_.steps[index].results;
      if (step.into) {
        on_step(index, [memory = plan_.type(results[0]).memory, index](Step& target) {
          target.into = false;
          target.out = {"result" + std::to_string(index)};
          target.memory = memory;
        });
        continue;
      }
      std::vector<Step> inputs;
      for (const TensorId id : results)
        inputs.push_back(input_step(plan_.tensors[id].name, plan_.type(id)));
      edits_.emplace_back([index, inputs](OpCase& test_case) {
        const auto place =
            test_case.steps.erase(test_case.steps.begin() + static_cast<ptrdiff_t>(index));
        test_case.steps.insert(place, inputs.begin(), inputs.end());
      });
      edits_.emplace_back([index, from = step.out[0], to = step.in[0]](OpCase& test_case) {
        rename_uses(test_case, index, from, to);
        remove_step(test_case, index);
      });
    }
  }

  void add_device_changes() {
    edits_.emplace_back([](OpCase& test_case) { test_case.device = {}; });
    edits_.emplace_back([](OpCase& test_case) { test_case.device.arch = {}; });
    edits_.emplace_back([](OpCase& test_case) { test_case.device.release = {}; });
    edits_.emplace_back([](OpCase& test_case) { test_case.device.grid.reset(); });
    for (const auto field : {&DeviceConfig::l1_bytes, &DeviceConfig::dram_banks,
                             &DeviceConfig::l1_alignment, &DeviceConfig::dram_alignment}) {
      edits_.emplace_back([field](OpCase& test_case) { (test_case.device.*field).reset(); });
    }
  }

  void add_wholesale_changes() {
    edits_.emplace_back([](OpCase& test_case) { test_case.timing_seed = 0; });
    on_all_steps([](Step& step) { step.memory.reset(); });
    on_all_steps([](Step& step) { step.tile.reset(); });
    for (const DType dtype : {DType::bfloat16, DType::float32, DType::int32}) {
      on_all_steps([dtype](Step& step) {
        if (step.dtype) step.dtype = dtype;
      });
    }
    on_all_steps([](Step& step) {
      if (step.op == Op::input) step.layout = Layout::row_major;
    });
  }

  void add_extent_changes() {
    std::set<int64_t, std::greater<>> extents;
    size_t rank = 0;
    for (const Step& step : case_.steps) {
      extents.insert(step.shape.begin(), step.shape.end());
      rank = std::max(rank, step.shape.size());
    }
    for (size_t back = rank; back > 0; --back) {
      edits_.emplace_back([whole = whole_, back](OpCase& test_case) {
        remove_axis(test_case, whole.plan(), back);
      });
    }
    for (const int64_t extent : extents) {
      for (const int64_t value : smaller_values(extent, 1))
        edits_.emplace_back([=](OpCase& test_case) { replace_extent(test_case, extent, value); });
    }
    for (size_t index = 0; index < case_.steps.size(); ++index) {
      for (size_t axis = 0; axis < case_.steps[index].shape.size(); ++axis) {
        reduce(index, 1, [axis](Step& step) -> int64_t& { return step.shape[axis]; });
        on_step(index, [axis](Step& step) {
          step.shape.erase(step.shape.begin() + static_cast<ptrdiff_t>(axis));
        });
      }
    }
  }

  /// Changes one step's placement, and then that placement wherever it stands.
  template <class Change>
  void on_memory(size_t index, const MemoryConfig& memory, Change change) {
    MemoryConfig changed = memory;
    change(changed);
    if (changed == memory) return;
    on_step(index, [changed](Step& step) { step.memory = changed; });
    if (std::ranges::count(case_.steps, std::optional(memory), &Step::memory) < 2) return;
    on_all_steps([memory, changed](Step& step) {
      if (step.memory == memory) step.memory = changed;
    });
  }

  void add_placement_changes(size_t index) {
    const std::optional<MemoryConfig>& given = case_.steps[index].memory;
    if (!given) return;
    const MemoryConfig& memory = *given;
    on_step(index, [](Step& step) { step.memory.reset(); });
    on_memory(index, memory, [](MemoryConfig& m) { m = {m.buffer_type}; });
    on_memory(index, memory, [](MemoryConfig& m) { m.buffer_type = BufferType::dram; });
    if (!memory.sharded()) return;
    on_memory(index, memory, [](MemoryConfig& m) { m.orientation = Orientation::row_major; });
    // Repair makes the smallest grid that holds the shards.
    on_memory(index, memory, [](MemoryConfig& m) { m.grid.clear(); });
    for (const int64_t cores : smaller_values(memory.core_count(), 1))
      on_memory(index, memory, [=](MemoryConfig& m) { m.grid = {{0, 0, cores - 1, 0}}; });
    for (size_t range = 0; memory.grid.size() > 1 && range < memory.grid.size(); ++range)
      on_memory(index, memory, [=](MemoryConfig& m) { m.grid = {CoreRange(m.grid.at(range))}; });
    for (const MemoryLayout layout : {MemoryLayout::height_sharded, MemoryLayout::width_sharded}) {
      on_memory(index, memory, [layout](MemoryConfig& m) { m.memory_layout = layout; });
    }
    if (memory.is_nd()) add_nd_shard_changes(index, memory);
    for (const auto side : {&Size2::height, &Size2::width}) {
      const int64_t extent = memory.shard_shape.*side;
      for (const int64_t value : smaller_values(extent, 1)) {
        on_memory(index, memory, [=](MemoryConfig& m) { m.shard_shape.*side = value; });
        on_all_steps([=](Step& step) {
          if (step.memory && step.memory->shard_shape.*side == extent)
            step.memory->shard_shape.*side = value;
        });
      }
    }
  }

  void add_nd_shard_changes(size_t index, const MemoryConfig& memory) {
    on_memory(index, memory,
              [](MemoryConfig& m) { m.memory_layout = MemoryLayout::block_sharded; });
    if (memory.shard_batch.empty()) return;
    on_memory(index, memory, [](MemoryConfig& m) { m.shard_batch.erase(m.shard_batch.begin()); });
    for (size_t axis = 0; axis < memory.shard_batch.size(); ++axis) {
      for (const int64_t value : smaller_values(memory.shard_batch[axis], 1))
        on_memory(index, memory, [=](MemoryConfig& m) { m.shard_batch[axis] = value; });
    }
  }

  void add_operand_changes(size_t index) {
    const Step& step = case_.steps[index];
    for (const int64_t count : smaller_values(std::ssize(step.in), 1))
      on_step(index, [count](Step& s) { s.in.resize(count); });
    for (size_t operand = 0; operand < std::min<size_t>(step.in.size(), 4) && step.in.size() > 1;
         ++operand) {
      on_step(index,
              [operand](Step& s) { s.in.erase(s.in.begin() + static_cast<ptrdiff_t>(operand)); });
      on_step(index, [operand](Step& s) { std::ranges::fill(s.in, std::string(s.in[operand])); });
    }
  }

  void add_attribute_changes(size_t index) {
    const Step& step = case_.steps[index];
    for (const Attribute& attribute : signature_of(step.op).attributes) {
      for (const AttributeValue& value : simpler_values(attribute, step))
        on_step(index, [key = attribute.key, value](Step& s) { s.set(key, value); });
    }
    if (step.tile) on_step(index, [](Step& s) { s.tile.reset(); });
    if (step.layout && step.op == Op::input) on_step(index, [](Step& s) { s.layout.reset(); });
    if (step.dtype && signature_of(step.op).dtype == Takes::optional)
      on_step(index, [](Step& s) { s.dtype.reset(); });
    if (step.dtype) on_step(index, [](Step& s) { s.dtype = DType::bfloat16; });
    if (!is_upload(step.op)) return;
    on_step(index, [](Step& s) { s.data = {}; });
    on_step(index, [](Step& s) { s.data = {.fill = Fill::iota}; });
    reduce(index, 1, [](Step& s) -> int64_t& { return s.data.period; });
  }

  const Case& whole_;
  const OpCase& case_;
  const Plan& plan_;
  std::vector<Edit> edits_;
};

}  // namespace

void remove_step(OpCase& test_case, size_t index) {
  std::set<std::string> tensors;
  std::set<std::string> events;
  std::set<std::string> traces;
  const auto is_gone = [&](const std::string& name) { return tensors.contains(name); };
  std::vector<Step> kept;
  for (size_t i = 0; i < test_case.steps.size(); ++i) {
    Step& step = test_case.steps[i];
    const bool orphaned =
        std::ranges::any_of(step.in, is_gone) || std::ranges::any_of(step.out, is_gone) ||
        events.contains(step.text("event")) || traces.contains(step.text("trace"));
    if (i != index && !orphaned) {
      kept.push_back(std::move(step));
      continue;
    }
    if (!step.into) tensors.insert(step.out.begin(), step.out.end());
    if (step.op == Op::record_event) events.insert(step.text("event"));
    if (step.op == Op::begin_trace) traces.insert(step.text("trace"));
  }
  test_case.steps = std::move(kept);
}

void replace_extent(OpCase& test_case, int64_t from, int64_t to) {
  for (Step& step : test_case.steps) {
    std::ranges::replace(step.shape, from, to);
    // Its second operand is as long as the count.
    if (step.op == Op::repeat_interleave_multiply && step.integer("repeats") == from && from > 1)
      step.set("repeats", Ints{to});
  }
}

std::optional<Case> isolated_call(const Case& whole, size_t index) {
  const auto& [device, timing_seed, steps, custom_op] = whole.ops();
  if (!is_device_op(steps[index].op)) return std::nullopt;
  OpCase alone{.device = device, .custom_op = custom_op};
  std::set<TensorId> made;
  for (const TensorId id : whole.plan().steps[index].inputs) {
    const PlannedTensor& tensor = whole.plan().tensors[id];
    if (made.insert(id).second)
      alone.steps.push_back(input_step(tensor.name, tensor.type, steps[tensor.origin].data));
  }
  alone.steps.emplace_back(steps[index]).queue = 0;
  return repaired(std::move(alone));
}

std::vector<Edit> simplifying_edits(const Case& test_case, bool may_change_device) {
  return StepEdits(test_case).list(may_change_device);
}

}  // namespace tilecheck
