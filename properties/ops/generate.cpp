#include "properties/ops/generate.hpp"

#include <algorithm>

#include "case/rules.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr size_t kMostResults = 12;

/// From 1 to `most`. Short cases are the more likely: they find as much for less.
int64_t draw_length(Choices& choices, int64_t most) {
  const int64_t bound = choices.percent(50) ? most : choices.between(1, most);
  return choices.between(1, bound);
}

Draft start(Choices& choices, const Scope& scope) {
  return {choices,
          scope,
          {.device = draw_device(choices, scope.arch), .timing_seed = choices.word() % 1000}};
}

/// As often as the scope's ops are declared ones. A case tests either those or built-in ones.
std::optional<Op> draw_declared_op(Choices& choices, const Scope& scope) {
  if (!scope.backend.external || device_ops().size() == built_in_ops().size()) return std::nullopt;
  const Op op = choices.pick(scope.usable_ops());
  return declaration_of(op) != nullptr ? std::optional(op) : std::nullopt;
}

Case declared_call(Choices& choices, const Scope& scope, Op op) {
  Draft draft = start(choices, scope);
  add_declared_call(draft, op);
  return std::move(draft).finish();
}

Case similar_declared_calls(Choices& choices, const Scope& scope, Op op) {
  constexpr int kMostTries = 8;
  Case calls = declared_call(choices, scope, op);
  std::optional<Case> last = isolated_call(calls, calls.ops().steps.size() - 1);
  int64_t left = std::min<int64_t>(choices.one_of({1, 1, 2}), scope.max_steps - 1);
  for (int tries = 0; last && left > 0 && tries < kMostTries; ++tries) {
    if (std::optional<Case> next = vary_call(choices, scope, *last)) {
      calls = one_after_the_other(calls, *next);
      last = std::move(next);
      --left;
    }
  }
  return calls;
}

void maybe_free(Draft& draft, int64_t percent) {
  if (draft.scope.allows(Op::deallocate) && !draft.live().empty() &&
      draft.choices.percent(percent)) {
    draft.add({.op = Op::deallocate, .in = {draft.choices.pick(draft.live())}});
  }
}

void maybe_transfer(Draft& draft) {
  if (draft.live().empty()) return;
  const std::string name = draft.choices.pick(draft.live());
  if (draft.scope.allows(Op::write) && draft.choices.percent(50)) {
    draft.add({.op = Op::write,
               .out = {name},
               .into = true,
               .data = draw_data(draft.choices, draft.style, draft.type_of(name).dtype)});
  } else if (draft.scope.allows(Op::read) && draft.choices.percent(50)) {
    draft.add({.op = Op::read, .in = {name}, .out = {draft.new_name()}});
  }
}

/// A type that a careless cache key would take for this one.
TensorType near_type(Draft& draft, Choices choices, const TensorType& original) {
  TensorType type = original;
  const int64_t change = choices.between(0, 7);
  if (change == 0) type.memory = draft.draw_placement(type, {}, &type.memory);
  if (change == 1) {
    const DTypeSet alike = draft.scope.dtypes & (is_float(type.dtype) ? kPlainFloats : kIntegers);
    type.dtype = draw_dtype(choices, alike | DTypeSet{type.dtype});
  }
  if (change == 2 && !type.shape.empty()) {
    int64_t& extent = type.shape[choices.between(0, rank_of(type.shape) - 1)];
    extent = draw_extent(choices, std::max<int64_t>(extent, 1));
  }
  if (change == 3) choices.shuffle(type.shape);
  if (change > 5) nudge_placement(choices, draft.style, type);
  if ((change == 4 || change == 5) && !type.shape.empty()) {
    // Counted from the end, so that operands of different ranks still broadcast.
    const size_t other = choices.one_of({2, 2, 2, 3, 4});
    while (type.shape.size() < other) type.shape.insert(type.shape.begin(), 1);
    std::swap(type.shape.back(), type.shape[type.shape.size() - other]);
  }
  refit_memory(type, draft.chip());
  return draft.is_affordable(type) ? type : original;
}

/// The step that takes `step`'s result back to the type `original`.
Step inverse_of(const Step& step, const TensorType& original) {
  Step back = step;
  back.memory = original.memory;
  if (step.op == Op::interleaved_to_sharded) back.op = Op::sharded_to_interleaved;
  if (step.op == Op::sharded_to_interleaved) back.op = Op::interleaved_to_sharded;
  if (step.op == Op::reshape) back.shape = original.shape;
  if (step.op == Op::to_layout) {
    back.layout = original.layout;
    back.tile = original.tile;
  }
  if (step.op != Op::permute) return back;
  const Ints& dims = step.list("dims");
  Ints undone(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis)
    undone[axis_of(dims[axis], original.shape)] = static_cast<int64_t>(axis);
  back.set("dims", std::move(undone));
  return back;
}

/// A step of an event or a trace, whose one attribute is the name.
Step named_command(Op op, const std::string& name, int64_t queue = 0) {
  return {.op = op, .queue = queue, .attributes = {name}};
}

/// Captures the ops from step `first` on once more, now that their programs are cached.
void add_trace(Draft& draft, size_t first) {
  const std::vector<Step> warm = draft.so_far().steps;
  std::map<std::string, std::string> copies;
  draft.add(named_command(Op::begin_trace, "trace"));
  for (Step step : std::span(warm).subspan(first)) {
    if (!is_device_op(step.op)) continue;
    for (std::string& name : step.in) name = copies.contains(name) ? copies[name] : name;
    for (std::string& name : step.out) {
      if (!step.into) copies[name] = draft.new_name();
      if (copies.contains(name)) name = copies[name];
    }
    draft.add(step);
  }
  const bool frees =
      !copies.empty() && draft.scope.allows(Op::deallocate) && draft.choices.percent(30);
  if (frees) draft.add({.op = Op::deallocate, .in = {copies.begin()->second}});
  draft.add(named_command(Op::end_trace, "trace"));
  // A later tensor is safe in DRAM, as long as the trace has given up none of its own.
  if (!frees && draft.choices.percent(50)) {
    TensorType later = draft.draw_type({});
    later.memory = {};
    draft.new_input(later);
  }
  for (int64_t runs = draft.choices.between(1, 3); runs > 0; --runs) {
    draft.add(named_command(Op::execute_trace, "trace"));
    maybe_transfer(draft);
  }
}

/// Moves steps to queue 1 at random, and adds an event wherever one is then missing.
Case spread_over_queues(Choices& choices, const Scope& scope, const Case& on_one_queue) {
  OpCase test_case = on_one_queue.ops();
  std::vector<Step>& steps = test_case.steps;
  int64_t events = 0;
  const auto make_wait = [&](size_t at, int64_t queue) {
    const std::string event = "e" + std::to_string(events++);
    steps.insert(steps.begin() + static_cast<ptrdiff_t>(at),
                 {named_command(Op::record_event, event, 1 - queue),
                  named_command(Op::wait_for_event, event, queue)});
  };
  const Plan& plan = on_one_queue.plan();
  for (size_t at = steps.size(); at-- > 0;) {
    if (plan.steps[at].captured || steps[at].op == Op::begin_trace || steps[at].op == Op::end_trace)
      continue;
    // In TT-Metalium, a trace runs only on the queue that captured it.
    if (scope.backend.external && steps[at].op == Op::execute_trace) continue;
    steps[at].queue = choices.between(0, 1);
    // Either queue may be handed the memory next.
    if (steps[at].op == Op::deallocate) {
      make_wait(at, 0);
      make_wait(at, 1);
    }
  }
  for (;;) {
    Case spread(test_case);
    const std::optional<Finding> missing = check_usage(spread);
    if (!missing) return spread;
    invariant(missing->kind == FindingKind::missing_event, "a generated program lacks only events");
    const size_t at = missing->step.value();
    make_wait(at, steps[at].queue);
  }
}

}  // namespace

void nudge_placement(Choices& choices, const Style& style, TensorType& type) {
  MemoryConfig& memory = type.memory;
  const Size2 unit = type.tiled() ? type.tile : Size2{1, 1};
  switch (choices.between(0, memory.sharded() ? 6 : 2)) {
    case 0:
      memory.buffer_type = memory.buffer_type == BufferType::l1 ? BufferType::dram : BufferType::l1;
      break;
    case 1:
      if (type.tiled()) type.tile = draw_tile(choices, style);
      break;
    case 2:
      type.layout = type.tiled() && !is_block_float(type.dtype) ? Layout::row_major : Layout::tile;
      type.tile = kDefaultTile;
      break;
    case 3:
      memory.orientation = memory.orientation == Orientation::row_major ? Orientation::col_major
                                                                        : Orientation::row_major;
      break;
    case 4:
      for (CoreRange& range : memory.grid) range = {range.x0 + 1, range.y0, range.x1 + 1, range.y1};
      break;
    default:
      if (!memory.shard_batch.empty() && choices.percent(50)) {
        ++memory.shard_batch[choices.between(0, rank_of(memory.shard_batch) - 1)];
        break;
      }
      if (memory.memory_layout != MemoryLayout::width_sharded)
        memory.shard_shape.height += unit.height;
      if (memory.memory_layout != MemoryLayout::height_sharded)
        memory.shard_shape.width += unit.width;
  }
}

int64_t family_size(Op op) {
  // Counted again only if the registry has grown.
  thread_local std::vector<int64_t> sizes;
  if (sizes.size() != names_of(Op{}).size()) {
    sizes.assign(names_of(Op{}).size(), 0);
    for (const Op each : device_ops())
      sizes[static_cast<size_t>(each)] =
          std::ranges::count(device_ops(), family_of(each), family_of);
  }
  return sizes[static_cast<size_t>(op)];
}

void add_random_op(Draft& draft, const std::vector<Op>& ops) {
  // A large family, such as the unary ops, must not crowd out the rest.
  constexpr int64_t kMostOpsOfAFamily = 3;
  Op op = draft.choices.pick(ops);
  for (int64_t size = family_size(op);
       size > 4 && draft.choices.between(1, size) > kMostOpsOfAFamily; size = family_size(op))
    op = draft.choices.pick(ops);
  for (int attempt = 0; attempt < 8 && !draft.add_op(draw_op(draft, op)); ++attempt) {
  }
}

void add_similar_call(Draft& draft) {
  Choices& choices = draft.choices;
  std::vector<Step> calls = draft.so_far().steps;
  std::erase_if(calls, [](const Step& step) { return !is_device_op(step.op); });
  if (calls.empty()) return;
  Step step = choices.pick(calls);
  const int64_t changed = choices.percent(50) ? choices.between(0, std::ssize(step.in) - 1) : -1;
  // Operands that must match can change only together, so each then makes the same draws.
  const bool together = changed >= 0 && choices.percent(50);
  const uint64_t change_seed = choices.word();
  for (int64_t i = 0; i < std::ssize(step.in); ++i) {
    const TensorType type = draft.type_of(step.in[i]);
    const bool may_be_input = bulk_of(type.shape) <= draft.scope.max_elements;
    const bool changes = i == changed || (together && i < 4);
    if (may_be_input && (changes || !draft.is_live(step.in[i]) || (i < 4 && choices.percent(50)))) {
      step.in[i] = draft.new_input(changes ? near_type(draft, Choices(change_seed), type) : type);
    }
    if (!draft.is_live(step.in[i])) return;
  }
  const TensorType first = draft.type_of(step.in[0]);
  if (step.in.size() == 2 && draft.type_of(step.in[1]) == first && choices.percent(30))
    step.in[1] = step.in[0];
  const std::vector<const TensorType*> inputs = draft.input_types(step);
  redraw_scalars(choices, step, first_values(step, inputs).dtype);
  if (changed < 0 && choices.percent(40)) vary_attributes(choices, step, first.shape);
  if (step.into) step.memory = draft.type_of(step.out[0]).memory;
  step.into = false;
  step.out = {draft.new_name()};
  const std::vector<TensorType> results = repair_step(step, inputs, draft.chip());
  if (!results.empty() && results.size() <= kMostResults && draft.is_affordable(results[0]))
    draft.add_call(std::move(step));
}

Case generate_program(Choices& choices, const Scope& scope) {
  if (const std::optional<Op> op = draw_declared_op(choices, scope))
    return declared_call(choices, scope, *op);
  Draft draft = start(choices, scope);
  const std::vector<Op> ops = scope.usable_built_in_ops();
  for (int64_t left = draw_length(choices, scope.max_steps); left > 0; --left) {
    add_random_op(draft, ops);
    maybe_free(draft, 10);
  }
  return std::move(draft).finish();
}

Case generate_tensors(Choices& choices, const Scope& scope) {
  Draft draft = start(choices, scope);
  for (int64_t left = choices.between(1, 5); left > 0; --left) {
    draft.new_input(draft.draw_type({}));
    maybe_free(draft, 30);
  }
  return std::move(draft).finish();
}

std::vector<Op> reversible_ops(const Scope& scope) {
  std::vector<Op> ops{Op::reshard, Op::to_memory_config, Op::to_layout,
                      Op::reshape, Op::permute,          Op::transpose};
  if (scope.allows(Op::interleaved_to_sharded) && scope.allows(Op::sharded_to_interleaved)) {
    ops.push_back(Op::interleaved_to_sharded);
    ops.push_back(Op::sharded_to_interleaved);
  }
  std::erase_if(ops, [&](Op op) { return !scope.allows(op); });
  return ops;
}

Case generate_round_trip(Choices& choices, const Scope& scope) {
  Draft draft = start(choices, scope);
  const std::vector<Op> ops = reversible_ops(scope);
  for (int64_t left = draw_length(choices, scope.max_steps / 2); left > 0; --left)
    add_random_op(draft, ops);
  const std::vector<Step> outward = draft.so_far().steps;
  std::map<std::string, std::string> restored;
  for (auto step = outward.rbegin(); step != outward.rend(); ++step) {
    if (step->op == Op::input) continue;
    Step back = inverse_of(*step, draft.type_of(step->in[0]));
    back.in = {restored.contains(step->out[0]) ? restored[step->out[0]] : step->out[0]};
    back.out = {restored[step->in[0]] = draft.new_name()};
    back.into = false;
    draft.add(back);
  }
  return std::move(draft).finish();
}

Case generate_similar_calls(Choices& choices, const Scope& scope) {
  if (const std::optional<Op> op = draw_declared_op(choices, scope))
    return similar_declared_calls(choices, scope, *op);
  Draft draft = start(choices, scope);
  add_random_op(draft, scope.usable_built_in_ops());
  for (int64_t left = draw_length(choices, scope.max_steps - 1); left > 0; --left) {
    maybe_free(draft, 30);
    add_similar_call(draft);
  }
  return std::move(draft).finish();
}

Case generate_queued_program(Choices& choices, const Scope& scope) {
  Draft draft = start(choices, scope);
  const std::vector<Op> ops = scope.usable_built_in_ops();
  const bool traces = scope.allows(Op::execute_trace) && scope.max_steps > 1 && choices.percent(60);
  const int64_t traced = traces ? draw_length(choices, scope.max_steps / 2) : 0;
  for (int64_t left = choices.between(traces ? 0 : 1, scope.max_steps - 2 * traced); left > 0;
       --left) {
    add_random_op(draft, ops);
    maybe_transfer(draft);
    maybe_free(draft, 15);
  }
  const size_t first_warm = draft.so_far().steps.size();
  for (int64_t left = traced; left > 0; --left) add_random_op(draft, ops);
  if (traces) add_trace(draft, first_warm);
  Case test_case = std::move(draft).finish();
  return scope.allows(Op::wait_for_event) && choices.percent(70)
             ? spread_over_queues(choices, scope, test_case)
             : test_case;
}

}  // namespace tilecheck
