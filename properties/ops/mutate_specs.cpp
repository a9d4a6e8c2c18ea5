#include <algorithm>

#include "properties/ops/draft.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kMostSteps = 12;
const Scope kSmallTensors{.max_elements = 2048};

int64_t near(Choices& choices, int64_t number) {
  if (choices.percent(50))
    return std::min(number, kSaturated) + choices.one_of({-32, -8, -1, 1, 8, 32});
  if (choices.percent(60)) return draw_extent(choices, 300);
  const int64_t power = int64_t{1} << choices.between(0, 62);
  return power + choices.between(-1, 1);
}

void change_number(Choices& choices, Step& input) {
  std::vector<int64_t*> numbers;
  for (int64_t& extent : input.shape) numbers.push_back(&extent);
  if (input.memory && input.memory->sharded()) {
    numbers.insert(numbers.end(),
                   {&input.memory->shard_shape.height, &input.memory->shard_shape.width});
    for (int64_t& extent : input.memory->shard_batch) numbers.push_back(&extent);
    for (CoreRange& range : input.memory->grid)
      numbers.insert(numbers.end(), {&range.x0, &range.y0, &range.x1, &range.y1});
  }
  if (numbers.empty()) return input.shape.push_back(1);
  int64_t& number = *choices.pick(numbers);
  number = near(choices, number);
}

void change_choice(Choices& choices, Step& input) {
  if (!input.memory) input.memory.emplace();
  switch (choices.between(0, 6)) {
    case 0: input.dtype = draw_dtype(choices, kAllDTypes); break;
    case 1: input.layout = choices.one_of({Layout::row_major, Layout::tile}); break;
    case 2: input.tile = choices.pick(kTileShapes); break;
    case 3: input.memory->buffer_type = choices.one_of({BufferType::dram, BufferType::l1}); break;
    case 4: input.memory->memory_layout = draw_sharding(choices); break;
    case 5: input.shape.insert(input.shape.begin(), choices.between(1, 3)); break;
    default:
      input.memory->orientation = choices.one_of({Orientation::row_major, Orientation::col_major});
  }
}

OpCase with_another_step(Choices& choices, const OpCase& test_case) {
  Draft draft(choices, kSmallTensors, test_case);
  if (!draft.live().empty() && choices.percent(40)) {
    draft.add({.op = Op::deallocate, .in = {choices.pick(draft.live())}});
  } else {
    draft.new_input(draft.draw_type({}));
  }
  return draft.so_far();
}

}  // namespace

Case tensors_of(const Case& test_case) {
  if (test_case.world() != WorldKind::ops || test_case.is_empty()) return {};
  const auto& [device, timing_seed, steps, custom_op] = test_case.ops();
  const Plan& plan = test_case.plan();
  OpCase tensors{device, timing_seed};
  for (size_t index = 0; index < steps.size(); ++index) {
    if (steps[index].op == Op::deallocate)
      tensors.steps.push_back({.op = Op::deallocate, .in = steps[index].in});
    for (const TensorId id : plan.steps[index].results) {
      if (!steps[index].into)
        tensors.steps.push_back(input_step(plan.tensors[id].name, plan.type(id)));
    }
  }
  return Case(std::move(tensors));
}

OpCase mutate_specs(Choices& choices, const Case& start) {
  OpCase test_case = start.ops();
  const auto mended = [&] {
    const std::optional<Case> valid = repaired(test_case);
    return valid ? valid->ops() : test_case;
  };
  const int64_t steps = std::ssize(test_case.steps);
  if (steps == 0 || (steps < kMostSteps && choices.percent(20)))
    return with_another_step(choices, test_case);
  const size_t index = choices.between(0, steps - 1);
  Step& step = test_case.steps[index];
  if (step.op != Op::input || choices.percent(10)) {
    remove_step(test_case, index);
  } else if (choices.percent(15)) {
    test_case.device = draw_device(choices, std::nullopt);
    // A nearly full L1 is where the allocator has choices to make.
    if (choices.percent(50)) test_case.device.l1_bytes = choices.between(108 << 10, 128 << 10);
    return mended();
  } else if (choices.percent(40)) {
    change_choice(choices, step);
    return mended();
  } else {
    change_number(choices, step);
  }
  return test_case;
}

}  // namespace tilecheck
