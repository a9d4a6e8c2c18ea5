#include <algorithm>
#include <map>
#include <set>

#include "case/validate.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/draft.hpp"
#include "properties/ops/draw_types.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

constexpr size_t kMostTensors = 16;

int64_t draw_other_extent(Choices& choices, int64_t extent, int64_t room, bool is_inner) {
  if (!is_inner) return choices.scaled(std::min<int64_t>(room, choices.percent(90) ? 16 : 1024));
  const int64_t kind = choices.between(0, 9);
  if (kind < 4) return std::max<int64_t>(extent + choices.one_of({-32, -8, -1, 1, 8, 32}), 1);
  if (kind < 8) return draw_extent(choices, std::min<int64_t>(room, 1024));
  return draw_model_extent(choices, choices.scaled(room));
}

/// Operands that share the extent go on sharing it.
void change_extent(Choices& choices, const Scope& scope, OpCase& call, const Step& input) {
  if (input.shape.empty()) return;
  const size_t back = choices.between(1, rank_of(input.shape));
  const int64_t from = extent_from_end(input.shape, back);
  const int64_t room = scope.max_elements / (bulk_of(input.shape) / std::max<int64_t>(from, 1));
  const int64_t to = draw_other_extent(choices, from, std::max<int64_t>(room, 1), back <= 2);
  const Step& op = call.steps.back();
  const bool multiplies = op.op == Op::matmul && back <= 2 && op.attributes.empty();
  const bool is_depth = multiplies && (&input == call.steps.data()) == (back == 1);
  for (Step& step : call.steps) {
    const bool is_other = &step != &input;
    const size_t place = is_depth && is_other ? 3 - back : back;
    if (step.op != Op::input || place > step.shape.size() || (is_other && multiplies && !is_depth))
      continue;
    if (int64_t& extent = step.shape[step.shape.size() - place]; extent == from) extent = to;
  }
}

/// The same op on the same first input, with its attributes and other operands drawn anew.
std::optional<OpCase> redrawn(Choices& choices, const Scope& scope, const OpCase& call) {
  const Step& old = call.steps.back();
  OpCase start{.device = call.device};
  const size_t kept = signature_of(old.op).inputs[0].role == Role::indices ? 1 : 0;
  start.steps = {*std::ranges::find(call.steps, std::vector{old.in[kept]}, &Step::out)};
  Draft draft(choices, scope, start);
  draft.style.like_first = 100;
  Step step = draw_op(draft, old.op);
  if (step.in[kept] != old.in[kept] || draft.is_live(old.out[0])) return std::nullopt;
  step.out = old.out;
  step.memory = old.memory;
  OpCase changed = draft.so_far();
  changed.steps.push_back(std::move(step));
  return changed;
}

void change_type(Draft& draft, OpCase& call, Step& input) {
  Choices& choices = draft.choices;
  const int64_t kind = choices.between(0, 5);
  if (kind < 4) {
    Step& placed = kind < 2 ? input : call.steps.back();
    placed.memory = draft.draw_placement(draft.type_of(placed.out[0]));
    return;
  }
  const DType dtype = draw_dtype(choices, draft.scope.dtypes);
  for (Step& step : call.steps) {
    if (step.op != Op::input) continue;
    if (kind == 4 && draft.is_live(step.out[0])) step.dtype = dtype;
    if (kind == 5) step.layout = step.layout == Layout::tile ? Layout::row_major : Layout::tile;
  }
}

std::optional<OpCase> changed(Draft& draft, OpCase call) {
  Choices& choices = draft.choices;
  Step& input = call.steps[choices.between(0, std::ssize(call.steps) - 2)];
  Step& op = call.steps.back();
  const int64_t kind = choices.between(0, 9);
  if (kind < 3 && declaration_of(op.op) != nullptr) {
    if (!op.arguments.empty() && !is_recorded(op.op) && kind < 2)
      redraw_an_argument(choices, op, nearest_call(op, shapes_of(draft.input_types(op))));
    else if (input.shape.size() > 1)
      std::swap(input.shape.back(), input.shape[input.shape.size() - 2]);
    return call;
  }
  if (kind < 2) return redrawn(choices, draft.scope, call);
  if (kind < 4) {
    change_type(draft, call, input);
  } else {
    change_extent(choices, draft.scope, call, input);
  }
  if (choices.percent(30)) redraw_scalars(choices, op, input.dtype.value_or(DType::bfloat16));
  return call;
}

void redraw_data(Draft& draft, OpCase& call, const Plan& plan) {
  if (is_recorded(call.steps.back().op)) return;
  if (const Declaration* declaration = declaration_of(call.steps.back().op)) {
    const std::vector<TensorId>& ids = plan.steps.back().inputs;
    const std::vector<const TensorType*> types = plan.types(ids);
    std::vector<Data> data = draw_declared_data(
        draft.choices, *declaration, nearest_call(call.steps.back(), shapes_of(types)), types);
    for (size_t i = 0; i < ids.size(); ++i)
      call.steps[plan.tensors[ids[i]].origin].data = std::move(data[i]);
    return;
  }
  for (Step& step : call.steps) {
    if (step.op == Op::input && step.data.fill != Fill::mask)
      step.data = draw_data(draft.choices, draft.style, step.dtype.value_or(DType::bfloat16));
  }
  choose_telling_data(draft.choices, draft.style, call, plan, call.steps.size() - 1);
}

bool is_affordable(const Draft& draft, const OpCase& call, const Plan& plan) {
  const auto fits = [&](const PlannedTensor& tensor) {
    const TensorType& type = tensor.type;
    const bool is_input = call.steps[tensor.origin].op == Op::input;
    return draft.is_affordable(type) &&
           (!is_input || bulk_of(type.shape) <= draft.scope.max_elements) &&
           (type.memory.buffer_type == BufferType::dram || fits_l1_well(type, plan.chip));
  };
  return plan.tensors.size() <= kMostTensors && std::ranges::all_of(plan.tensors, fits) &&
         workload_of(call, plan).products <= 128 * draft.scope.max_elements;
}

}  // namespace

std::optional<Case> vary_call(Choices& choices, const Scope& scope, const Case& call) {
  Draft draft(choices, scope, call.ops());
  std::optional<OpCase> edited = changed(draft, call.ops());
  const std::optional<Case> valid = edited ? repaired(std::move(*edited)) : std::nullopt;
  if (!valid || !is_affordable(draft, valid->ops(), valid->plan()) ||
      !op_world().is_within(*valid, scope))
    return std::nullopt;
  OpCase varied = valid->ops();
  redraw_data(draft, varied, valid->plan());
  varied.timing_seed = choices.word() % 1000;
  return Case(std::move(varied));
}

Case one_after_the_other(const Case& first, const Case& second) {
  std::set<std::string> taken;
  for (const Step& step : second.ops().steps) taken.insert(step.out.begin(), step.out.end());
  std::map<std::string, std::string> renamed;
  const auto rename = [&](std::string& name) {
    std::string& fresh = renamed[name];
    for (size_t number = 0; fresh.empty(); ++number) {
      if (taken.insert("t" + std::to_string(number)).second) fresh = "t" + std::to_string(number);
    }
    name = fresh;
  };
  OpCase both = first.ops();
  for (Step& step : both.steps) {
    std::ranges::for_each(step.in, rename);
    std::ranges::for_each(step.out, rename);
  }
  both.timing_seed = second.ops().timing_seed;
  both.steps.insert(both.steps.end(), second.ops().steps.begin(), second.ops().steps.end());
  return Case(std::move(both));
}

}  // namespace tilecheck
