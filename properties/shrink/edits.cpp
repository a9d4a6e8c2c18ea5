#include "properties/shrink/edits.hpp"

#include <algorithm>
#include <set>

namespace tilecheck {
namespace {

/// Values below `value` and no less than `floor`, the smallest first. Going down by whole tiles
/// and faces keeps a remainder.
Ints smaller_values(int64_t value, int64_t floor) {
  Ints values{floor,      floor + 1,  value % 32, value % 32 + 32, value / 2, value - value / 4,
              value - 32, value - 16, value - 8,  value - 2,       value - 1};
  std::erase_if(values, [&](int64_t smaller) { return smaller < floor || smaller >= value; });
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

void rename_uses(Case& test_case, size_t after, const std::string& from, const std::string& to) {
  for (Step& step : std::span(test_case.steps).subspan(after + 1)) {
    std::ranges::replace(step.in, from, to);
    if (step.into && step.out == from) step.out = to;
  }
}

template <class T>
void erase_from_end(std::vector<T>& list, size_t back) {
  if (back <= list.size()) list.erase(list.end() - static_cast<ptrdiff_t>(back));
}

/// Takes the axis `back` places from the end out of every input, and out of what refers to it.
void remove_axis(Case& test_case, size_t back) {
  const Plan plan = validate(test_case);
  for (size_t index = 0; index < test_case.steps.size(); ++index) {
    Step& step = test_case.steps[index];
    if (step.op == Op::input) erase_from_end(step.shape, back);
    if (!is_device_op(step.op)) continue;
    const Shape& shape = plan.type(plan.steps[index].inputs[0]).shape;
    if (back > shape.size()) continue;
    const auto removed = static_cast<int64_t>(shape.size() - back);
    const auto renumber = [&](int64_t& dim) {
      dim = static_cast<int64_t>(axis_of(dim, shape));
      if (dim > removed) --dim;
    };
    for (int64_t* dim : {&step.dim, &step.dim0, &step.dim1}) renumber(*dim);
    std::erase_if(step.dims, [&](int64_t dim) {
      return static_cast<int64_t>(axis_of(dim, shape)) == removed;
    });
    std::ranges::for_each(step.dims, renumber);
    for (Ints* list : {&step.begins, &step.ends, &step.step, &step.repeat_counts})
      erase_from_end(*list, back);
    erase_from_end(step.padding, back);
  }
}

void remove_traces(Case& test_case) {
  std::erase_if(test_case.steps, [](const Step& step) { return !step.trace.empty(); });
}

void use_one_queue(Case& test_case) {
  std::erase_if(test_case.steps, [](const Step& step) { return !step.event.empty(); });
  for (Step& step : test_case.steps) step.queue = 0;
}

class StepEdits {
 public:
  explicit StepEdits(const Case& test_case) : case_(test_case), plan_(validate(test_case)) {}

  std::vector<Edit> list() && {
    add_step_removals();
    add_wholesale_changes();
    add_extent_changes();
    for (size_t index = 0; index < case_.steps.size(); ++index) {
      add_placement_changes(index);
      add_attribute_changes(index);
    }
    return std::move(edits_);
  }

 private:
  template <class Change>
  void on_step(size_t index, const Change& change) {
    edits_.emplace_back([index, change](Case& test_case) { change(test_case.steps[index]); });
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
      edits_.emplace_back([keep](Case& test_case) { test_case.steps.resize(keep); });
    for (size_t index = case_.steps.size(); index-- > 0;) {
      const Step& step = case_.steps[index];
      edits_.emplace_back([index](Case& test_case) { remove_step(test_case, index); });
      const std::optional<TensorId> result = plan_.steps[index].result;
      if (!is_device_op(step.op) || !result) continue;
      if (step.into) {
        on_step(index, [memory = plan_.type(*result).memory, index](Step& target) {
          target.into = false;
          target.out = "result" + std::to_string(index);
          target.memory = memory;
        });
        continue;
      }
      on_step(index, [input = input_step(step.out, plan_.type(*result))](Step& target) {
        target = input;
      });
      edits_.emplace_back([index, from = step.out, to = step.in[0]](Case& test_case) {
        rename_uses(test_case, index, from, to);
        remove_step(test_case, index);
      });
    }
  }

  void add_wholesale_changes() {
    edits_.emplace_back([](Case& test_case) { test_case.device = {}; });
    edits_.emplace_back([](Case& test_case) { test_case.device.arch = {}; });
    edits_.emplace_back([](Case& test_case) { test_case.device.release = {}; });
    edits_.emplace_back([](Case& test_case) { test_case.device.grid.reset(); });
    for (const auto field : {&DeviceConfig::l1_bytes, &DeviceConfig::dram_banks,
                             &DeviceConfig::l1_alignment, &DeviceConfig::dram_alignment}) {
      edits_.emplace_back([field](Case& test_case) { (test_case.device.*field).reset(); });
    }
    edits_.emplace_back([](Case& test_case) { test_case.schedule = 0; });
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
      edits_.emplace_back([back](Case& test_case) { remove_axis(test_case, back); });
    }
    for (const int64_t extent : extents) {
      for (const int64_t value : smaller_values(extent, 1))
        edits_.emplace_back([=](Case& test_case) { replace_extent(test_case, extent, value); });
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
    for (const MemoryLayout layout : {MemoryLayout::height_sharded, MemoryLayout::width_sharded}) {
      on_memory(index, memory, [layout](MemoryConfig& m) { m.memory_layout = layout; });
    }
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

  void add_list_changes(size_t index) {
    const Step& step = case_.steps[index];
    for (const auto& [list, floor] : {std::pair{&Step::begins, 0},
                                      {&Step::ends, 1},
                                      {&Step::step, 1},
                                      {&Step::repeat_counts, 1}}) {
      for (size_t axis = 0; axis < (step.*list).size(); ++axis) {
        reduce(index, floor,
               [member = list, axis](Step& s) -> int64_t& { return (s.*member)[axis]; });
      }
    }
    for (size_t axis = 0; axis < step.padding.size(); ++axis) {
      reduce(index, 0, [axis](Step& s) -> int64_t& { return s.padding[axis].before; });
      reduce(index, 0, [axis](Step& s) -> int64_t& { return s.padding[axis].after; });
    }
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
    static const Step defaults;
    const Step& step = case_.steps[index];
    for (const Attribute attribute : signature_of(step.op).optional) {
      with_member(attribute, [&](auto member) {
        if (step.*member != defaults.*member)
          on_step(index, [member](Step& s) { s.*member = defaults.*member; });
      });
    }
    if (step.op == Op::input || step.op == Op::write)
      on_step(index, [](Step& s) { s.data = {.fill = Fill::iota}; });
    if (step.data.period > 1) reduce(index, 1, [](Step& s) -> int64_t& { return s.data.period; });
    if (step.scalar) on_step(index, [](Step& s) { s.scalar = Scalar::of_integer(2); });
    if (step.op == Op::pad) on_step(index, [](Step& s) { s.value = Scalar::of_integer(1); });
    if (step.activations.size() > 1) on_step(index, [](Step& s) { s.activations.pop_back(); });
    if (step.dtype) on_step(index, [](Step& s) { s.dtype = DType::bfloat16; });
    reduce(index, 1, [](Step& s) -> int64_t& { return s.repeats; });
    reduce(index, 1, [](Step& s) -> int64_t& { return s.num_groups; });
    reduce(index, 1, [](Step& s) -> int64_t& { return s.scale.height; });
    reduce(index, 1, [](Step& s) -> int64_t& { return s.scale.width; });
    add_list_changes(index);
  }

  const Case& case_;
  Plan plan_;
  std::vector<Edit> edits_;
};

/// Empties runs of earlier cases, the longest first, and then drops them. Some bugs only count
/// them.
std::vector<Edit> history_removals(size_t count) {
  std::vector<Edit> edits;
  for (const bool only_empties : {true, false}) {
    for (size_t length = count; length > 0; length /= 2) {
      for (size_t first = 0; first + length <= count; first += length) {
        edits.emplace_back([=](Case& test_case) {
          const auto begin = test_case.history.begin() + static_cast<ptrdiff_t>(first);
          const auto end = begin + static_cast<ptrdiff_t>(length);
          if (!only_empties) return void(test_case.history.erase(begin, end));
          std::for_each(begin, end, [](Case& earlier) { earlier = {.device = earlier.device}; });
        });
      }
    }
  }
  return edits;
}

void add_history_changes(const std::vector<Case>& history, std::vector<Edit>& edits) {
  // In a longer one, the time is better spent on making it short.
  constexpr size_t kMostChanged = 32;
  for (size_t index = 0; index < history.size() && history.size() <= kMostChanged; ++index) {
    if (history[index].steps.empty()) continue;
    for (Edit& edit : StepEdits(history[index]).list()) {
      edits.emplace_back(
          [index, change = std::move(edit)](Case& test_case) { change(test_case.history[index]); });
    }
  }
}

}  // namespace

void remove_step(Case& test_case, size_t index) {
  std::set<std::string> tensors;
  std::set<std::string> events;
  std::set<std::string> traces;
  std::vector<Step> kept;
  for (size_t i = 0; i < test_case.steps.size(); ++i) {
    Step& step = test_case.steps[i];
    const bool orphaned =
        std::ranges::any_of(step.in,
                            [&](const std::string& name) { return tensors.contains(name); }) ||
        tensors.contains(step.out) || events.contains(step.event) || traces.contains(step.trace);
    if (i != index && !orphaned) {
      kept.push_back(std::move(step));
      continue;
    }
    if (has_result(step.op) && !step.into) tensors.insert(step.out);
    if (step.op == Op::record_event) events.insert(step.event);
    if (step.op == Op::begin_trace) traces.insert(step.trace);
  }
  test_case.steps = std::move(kept);
}

void replace_extent(Case& test_case, int64_t from, int64_t to) {
  for (Step& step : test_case.steps) {
    std::ranges::replace(step.shape, from, to);
    if (step.repeats == from && from > 1) step.repeats = to;
  }
}

std::vector<Edit> simplifying_edits(const Case& test_case) {
  std::vector<Edit> edits = history_removals(test_case.history.size());
  std::ranges::move(StepEdits(test_case).list(), std::back_inserter(edits));
  add_history_changes(test_case.history, edits);
  return edits;
}

}  // namespace tilecheck
