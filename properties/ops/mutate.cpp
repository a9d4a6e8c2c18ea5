#include <algorithm>

#include "case/declaration.hpp"
#include "case/rules.hpp"
#include "case/validate.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kFuzzElements = 40'000;
constexpr int64_t kFuzzSteps = 40;
constexpr int kAttempts = 40;
constexpr int64_t kFreshPercent = 15;
const Scope kFuzzScope{.max_steps = 8, .max_elements = 4096};

size_t any_step(Choices& choices, const OpCase& test_case) {
  return choices.between(0, std::ssize(test_case.steps) - 1);
}

/// Halves the longest extent wherever it stands, keeping its remainder, which is what bugs hang on.
void scale_down(OpCase& test_case) {
  int64_t longest = 0;
  for (Step& step : test_case.steps) {
    for (const int64_t extent : step.shape) longest = std::max(longest, extent);
    if (!step.memory) continue;
    // Repair grows a shard again if this leaves it too small.
    for (int64_t* side : {&step.memory->shard_shape.height, &step.memory->shard_shape.width}) {
      if (*side > 64) *side /= 2;
    }
  }
  replace_extent(test_case, longest,
                 longest > 128 ? longest / 128 * 64 + longest % 64 : longest / 2);
}

void change_extent(Choices& choices, OpCase& test_case, Step& input) {
  if (input.shape.empty() || choices.percent(10)) {
    input.shape.insert(input.shape.begin(), choices.between(1, 3));
    return;
  }
  int64_t& extent = input.shape[choices.between(0, rank_of(input.shape) - 1)];
  const int64_t changed =
      choices.percent(50) ? std::max<int64_t>(extent + choices.one_of({-32, -8, -1, 1, 8, 32}), 0)
                          : draw_extent(choices, 2 * extent + 2);
  if (extent > 1 && choices.percent(70)) {
    replace_extent(test_case, extent, changed);
  } else {
    extent = changed;
  }
}

void change_input(Draft& draft, OpCase& test_case, Step& input) {
  Choices& choices = draft.choices;
  switch (choices.between(0, 5)) {
    case 0: input.dtype = draw_dtype(choices, draft.scope.dtypes); break;
    case 1:
      input.layout = choices.one_of({Layout::row_major, Layout::tile});
      input.tile = draw_tile(choices, draft.style);
      break;
    case 2:
      input.data = draw_data(choices, draft.style, input.dtype.value_or(DType::bfloat16));
      break;
    default: change_extent(choices, test_case, input);
  }
}

void change_step(Draft& draft, OpCase& test_case) {
  Choices& choices = draft.choices;
  Step& step = test_case.steps[any_step(choices, test_case)];
  if (signature_of(step.op).takes_memory() && choices.percent(40)) {
    TensorType type = draft.type_of(step.out[0]);
    if (type.memory.sharded() && choices.percent(50)) {
      nudge_placement(choices, draft.style, type);
    } else {
      type.memory = draft.draw_placement(type);
    }
    step.memory = type.memory;
  } else if (step.op == Op::input) {
    change_input(draft, test_case, step);
  } else if (is_device_op(step.op)) {
    const std::vector<const TensorType*> inputs = draft.input_types(step);
    const Op sibling = choices.pick(built_in_ops());
    if (family_of(sibling) == family_of(step.op) && draft.scope.allows(sibling)) step.op = sibling;
    if (step.op == Op::typecast) step.dtype = draw_dtype(choices, draft.scope.dtypes);
    redraw_scalars(choices, step, first_values(step, inputs).dtype);
    redraw_a_number(choices, step);
    vary_attributes(choices, step, inputs[0]->shape);
  }
}

/// Operands go on having the same rank, and axes that are counted from the front their meaning.
void change_rank(Choices& choices, OpCase& test_case) {
  const bool grows = choices.percent(60);
  const int64_t extent = choices.one_of({1, 1, 2, 3});
  for (Step& step : test_case.steps) {
    if (step.op != Op::input) continue;
    if (grows) step.shape.insert(step.shape.begin(), extent);
    if (!grows && !step.shape.empty()) step.shape.erase(step.shape.begin());
  }
}

bool is_one_call(const OpCase& test_case) {
  const std::vector<Step>& steps = test_case.steps;
  return steps.size() > 1 && is_device_op(steps.back().op) && !steps.back().into &&
         std::ranges::count(steps, Op::input, &Step::op) + 1 == std::ssize(steps);
}

/// Makes an input broadcast, or changes which tensor an op takes where.
void change_operands(Choices& choices, Step& step) {
  const int64_t chance = choices.one_of({40, 100});
  for (int64_t& extent : step.shape)
    extent = step.op == Op::input && choices.percent(chance) ? 1 : extent;
  if (step.in.size() < 2) return;
  if (choices.percent(70)) return choices.shuffle(step.in);
  step.in.back() = step.in.front();
}

OpCase edited(Choices& choices, const Scope& scope, OpCase test_case) {
  Draft draft(choices, scope, test_case);
  const int64_t kind = choices.between(0, 19);
  if (kind == 0 || test_case.steps.empty()) {
    if (const std::vector<Op> ops = scope.usable_built_in_ops(); !ops.empty())
      add_random_op(draft, ops);
    return draft.so_far();
  }
  if (kind < 3 || (kind > 16 && is_one_call(test_case))) {
    add_similar_call(draft);
    return draft.so_far();
  }
  if (kind == 3) {
    remove_step(test_case, any_step(choices, test_case));
  } else if (kind == 4) {
    if (!scope.backend.device) test_case.device = draw_device(choices, scope.arch);
  } else if (kind == 5) {
    change_rank(choices, test_case);
  } else if (kind < 8) {
    change_operands(choices, test_case.steps[any_step(choices, test_case)]);
  } else {
    change_step(draft, test_case);
  }
  test_case.timing_seed = choices.word() % 1000;
  return test_case;
}

/// Whether an edit has left a case that can fail only through the backend's fault. What may be
/// allocated after a free or a capture depends on addresses, which only the device knows.
bool is_innocent(const Case& test_case) {
  const bool two_queues =
      std::ranges::any_of(test_case.ops().steps, [](const Step& step) { return step.queue != 0; });
  bool addresses_matter = false;
  for (const Step& step : test_case.ops().steps) {
    if (addresses_matter && !step.out.empty() && !step.into && step.op != Op::read) return false;
    addresses_matter =
        addresses_matter || step.op == Op::end_trace || (two_queues && step.op == Op::deallocate);
  }
  return !check_usage(test_case);
}

/// No edit makes a trace or a second queue, so those come from here.
Case fresh_case(Choices& choices) {
  for (;;) {
    const auto generate =
        choices.one_of({generate_program, generate_similar_calls, generate_queued_program});
    if (Case drawn = generate(choices, {}); is_fuzzable(drawn)) return drawn;
  }
}

/// `first`, and then some ops of `second` on its tensors.
OpCase crossed(Choices& choices, const Case& first, const Case& second) {
  Draft draft(choices, kFuzzScope, first.ops());
  for (Step step : second.ops().steps) {
    if (!is_device_op(step.op) || draft.live().empty() || choices.percent(40)) continue;
    const std::string source =
        choices.percent(60) ? draft.live().back() : choices.pick(draft.live());
    std::ranges::fill(step.in, source);
    step.out = {draft.new_name()};
    step.into = false;
    step.queue = 0;
    if (!repair_step(step, draft.input_types(step), draft.chip()).empty()) draft.add(step);
  }
  return draft.so_far();
}

bool has_inputs_for(const OpCase& test_case, const Scope& scope) {
  return std::ranges::all_of(test_case.steps, [&](const Step& step) {
    return step.op != Op::input || bulk_of(step.shape) <= scope.max_elements;
  });
}

std::optional<Case> declared_neighbour(Choices& choices, const Scope& scope,
                                       const Case& test_case) {
  const std::optional<Case> call = isolated_call(test_case, test_case.ops().steps.size() - 1);
  const std::optional<Case> varied = call ? vary_call(choices, scope, *call) : std::nullopt;
  return varied && scope.max_steps > 1 && choices.percent(10) ? one_after_the_other(*call, *varied)
                                                              : varied;
}

}  // namespace

std::optional<Case> neighbour_of(Choices& choices, const Scope& scope, const Case& test_case) {
  if (has_declared_call(test_case.ops())) return declared_neighbour(choices, scope, test_case);
  std::optional<Case> next = is_one_call(test_case.ops()) && choices.percent(50)
                                 ? vary_call(choices, scope, test_case)
                                 : repaired(edited(choices, scope, test_case.ops()));
  if (!next || next->is_empty() || (!scope.backend.external && !is_fuzzable(*next)) ||
      op_count(next->ops()) > std::max(scope.max_steps, op_count(test_case.ops())) ||
      (!has_inputs_for(next->ops(), scope) && has_inputs_for(test_case.ops(), scope)) ||
      !is_innocent(*next) || (scope.is_filtered() && !op_world().is_within(*next, scope)))
    return std::nullopt;
  // A costly change is made as much less often as it takes longer.
  if (!scope.backend.external &&
      choices.between(1, cost_of_ops(*next)) > 2 * cost_of_ops(test_case))
    return std::nullopt;
  return next;
}

std::optional<Case> seed_from(const Case& test_case, const Scope& scope) {
  const auto is_allowed = [&](const Step& step) {
    if (step.op == Op::input) return scope.dtypes.has(step.dtype.value_or(DType::bfloat16));
    return !is_device_op(step.op) ||
           (scope.allows(step.op) && (!declaration_of(step.op) || is_loaded(step.op)));
  };
  const OpCase& given = test_case.ops();
  if (test_case.is_empty() || !std::ranges::all_of(given.steps, is_allowed) ||
      scope.arch.value_or(given.device.arch) != given.device.arch || check_usage(test_case))
    return std::nullopt;
  Case seed = scope.backend.external ? test_case : scaled_to_fit(test_case);
  if ((!scope.backend.external && !is_fuzzable(seed)) || !op_world().is_within(seed, scope))
    return std::nullopt;
  return seed;
}

Case scaled_to_fit(Case test_case) {
  for (int i = 0; i < kAttempts && !is_fuzzable(test_case); ++i) {
    OpCase smaller = test_case.ops();
    scale_down(smaller);
    std::optional<Case> valid = repaired(std::move(smaller));
    if (!valid) break;
    test_case = std::move(*valid);
  }
  return test_case;
}

bool is_fuzzable(const Case& test_case) {
  const Workload work = workload_of(test_case.ops(), test_case.plan());
  return work.steps <= kFuzzSteps && work.elements <= kFuzzElements &&
         work.stored_elements <= 16 * kFuzzElements && work.products <= 64 * kFuzzElements;
}

Case mutate(Choices& choices, const Case& test_case) {
  const Case start = scaled_to_fit(test_case);
  if (start.is_empty() || !is_fuzzable(start) || choices.percent(kFreshPercent))
    return fresh_case(choices);
  for (int i = 0; i < kAttempts; ++i) {
    if (std::optional<Case> next = neighbour_of(choices, kFuzzScope, start)) return *next;
  }
  return fresh_case(choices);
}

Case cross(Choices& choices, const Case& first, const Case& second) {
  const Case start = scaled_to_fit(first);
  for (int i = 0; i < kAttempts; ++i) {
    const std::optional<Case> next = repaired(crossed(choices, start, second));
    if (next && is_fuzzable(*next) && is_innocent(*next)) return *next;
  }
  return fresh_case(choices);
}

}  // namespace tilecheck
