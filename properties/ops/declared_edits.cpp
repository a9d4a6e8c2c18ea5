// Keeps a declared op's call within its declaration while the case around it is edited.
#include <cmath>

#include "case/rules.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

Step* maker_of(OpCase& test_case, const std::string& name) {
  const auto found = std::ranges::find_if(test_case.steps, [&](const Step& step) {
    return !step.into && std::ranges::count(step.out, name) > 0;
  });
  return found == test_case.steps.end() ? nullptr : &*found;
}

/// True if it had to change.
bool refit_input_step(Step& step, const Declaration& declaration, const DeclaredInput& input,
                      const TensorType& type, const Shape& shape) {
  if (type.shape == shape && !misfit(declaration, input, type)) return false;
  const auto among = [](auto value, const auto& declared) {
    return std::ranges::count(declared, value) > 0 ? value : declared.at(0);
  };
  const Step before = step;
  step.shape = shape;
  step.dtype = among(type.dtype, input.dtypes);
  if (!declaration.is_in_catalogue) {
    step.layout = among(type.layout, input.layouts);
    MemoryConfig memory = type.memory;
    memory.buffer_type = among(memory.buffer_type, input.buffer_types);
    memory.memory_layout = among(memory.memory_layout, input.memory_layouts);
    if (memory != type.memory)
      step.memory = memory.sharded() ? memory : MemoryConfig{memory.buffer_type};
  }
  return step != before;
}

void set_argument(Step& step, const std::string& name, std::string value) {
  std::erase_if(step.arguments, [&](const auto& argument) { return argument.first == name; });
  step.arguments.emplace_back(name, std::move(value));
}

std::vector<std::string> simpler_arguments(const Variable& variable, const DeclaredCall& call) {
  const double value = call.numbers.at(variable.name);
  if (variable.kind == Variable::Kind::choice) return variable.choices;
  std::vector<std::string> values;
  if (variable.kind == Variable::Kind::real) {
    const double least = variable.least.value(call.numbers);
    for (const double simpler :
         {least, std::floor(value), std::ceil(least), std::floor((least + value) * 5) / 10})
      values.push_back(fmt::to_string(simpler));
    return values;
  }
  if (variable.kind == Variable::Kind::axis) return {"0", "-1", "1", "-2", "2", "3"};
  const IntegerSteps range = steps_of(variable, call.numbers);
  for (const int64_t steps :
       smaller_values((static_cast<int64_t>(value) - range.least) / range.step, 0))
    values.push_back(std::to_string(range.least + steps * range.step));
  return values;
}

/// Takes one of the leading axes out of every input that has them.
void remove_leading_axis(OpCase& test_case, size_t index, const DeclaredCall& call, int64_t axis) {
  Step& step = test_case.steps[index];
  const Declaration& declaration = *declaration_of(step.op);
  const int64_t after = rank_of(call.leading) - axis;
  std::set<Step*> done;
  for (size_t i = 0; i < step.in.size(); ++i) {
    Step* maker = maker_of(test_case, step.in[i]);
    const int64_t back = after + std::ssize(call.inputs[i]->extents);
    if (call.inputs[i]->has_leading && back <= rank_of(maker->shape) && done.insert(maker).second)
      maker->shape.erase(maker->shape.end() - back);
  }
  for (const Variable& variable : declaration.variables) {
    if (variable.kind != Variable::Kind::axis || !declaration.inputs[variable.input].has_leading)
      continue;
    const int64_t rank =
        rank_of(call.leading) + std::ssize(declaration.inputs[variable.input].extents);
    const int64_t dim = (static_cast<int64_t>(call.numbers.at(variable.name)) + rank) % rank;
    set_argument(step, variable.name, std::to_string(dim > axis ? dim - 1 : dim));
  }
}

/// A small error shows in only some of many random sums, but in each exact one.
void add_edits_with_exact_data(const std::vector<Shape>& shapes, std::vector<Edit>& edits) {
  std::set<int64_t> extents;
  for (const Shape& shape : shapes) extents.insert(shape.begin(), shape.end());
  extents.erase(1);
  for (const int64_t extent : extents) {
    edits.emplace_back([extent](OpCase& edited) {
      replace_extent(edited, extent, 1);
      for (Step& step : edited.steps) {
        if (step.op == Op::input && !step.shape.empty() &&
            is_float(step.dtype.value_or(DType::bfloat16)))
          step.data = {.fill = Fill::sparse,
                       .period = ceil_div(std::ranges::max(step.shape), 4) | 1};
      }
    });
  }
}

}  // namespace

bool refit_declared_call(OpCase& test_case, size_t index, InputTypes inputs) {
  Step& step = test_case.steps[index];
  const Declaration& declaration = *declaration_of(step.op);
  if (declaration.is_recorded) {
    refit_recorded_call(test_case, index, inputs);
    return false;
  }
  const DeclaredCall call = nearest_call(step, shapes_of(inputs));
  step.arguments = call.arguments;
  step.result_shapes.clear();
  if (!declaration.places_results) step.memory.reset();
  bool has_changed = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Step* maker = maker_of(test_case, step.in[i]);
    if (maker->op == Op::input &&
        refit_input_step(*maker, declaration, *call.inputs[i], *inputs[i], call.shapes[i]))
      has_changed = true;
  }
  for (size_t i = 0; !has_changed && i < inputs.size(); ++i) {
    Step* upload = maker_of(test_case, step.in[i]);
    while (!upload->in.empty()) upload = maker_of(test_case, upload->in[0]);
    fit_declared_data(upload->data, *call.inputs[i], call.numbers,
                      {upload->shape, upload->dtype.value_or(DType::bfloat16)});
  }
  return has_changed;
}

void add_declared_edits(const Case& test_case, size_t index, std::vector<Edit>& edits) {
  const Step& step = test_case.ops().steps[index];
  if (!is_loaded(step.op)) return;
  if (is_recorded(step.op)) return add_recorded_edits(test_case, index, edits);
  const Plan& plan = test_case.plan();
  const DeclaredCall call = nearest_call(step, shapes_of(plan.types(plan.steps[index].inputs)));
  for (size_t operand = step.in.size(); operand-- > 0;) {
    const std::string& count = call.inputs[operand]->count;
    if (count.empty()) continue;
    edits.emplace_back(
        [=, left = static_cast<int64_t>(call.numbers.at(count)) - 1](OpCase& edited) {
          Step& target = edited.steps[index];
          target.in.erase(target.in.begin() + static_cast<ptrdiff_t>(operand));
          set_argument(target, count, std::to_string(left));
        });
  }
  for (int64_t axis = 0; axis < rank_of(call.leading); ++axis)
    edits.emplace_back([=](OpCase& edited) { remove_leading_axis(edited, index, call, axis); });
  for (const Variable& variable : declaration_of(step.op)->variables) {
    if (!variable.is_written) continue;
    for (const std::string& value : simpler_arguments(variable, call))
      edits.emplace_back([index, name = variable.name, value](OpCase& edited) {
        set_argument(edited.steps[index], name, value);
      });
  }
  add_edits_with_exact_data(call.shapes, edits);
}

double weight_of_arguments(const Step& step) {
  double weight = 0;
  for (const auto& [name, value] : step.arguments) {
    const std::vector<Variable>& variables = declaration_of(step.op)->variables;
    const auto variable = std::ranges::find(variables, name, &Variable::name);
    if (is_recorded(step.op) && name == "options") weight += static_cast<double>(value.size()) / 64;
    if (variable == variables.end()) continue;
    const double number = std::strtod(value.c_str(), nullptr);
    if (variable->kind == Variable::Kind::choice) {
      weight += static_cast<double>(std::ranges::find(variable->choices, value) -
                                    variable->choices.begin());
    } else if (variable->kind == Variable::Kind::axis) {
      weight += std::abs(number + 0.25) / 64;
    } else {
      // A number with fewer digits is plainer.
      weight += number / 64 +
                (variable->kind == Variable::Kind::real ? static_cast<double>(value.size()) : 0);
    }
  }
  return weight;
}

}  // namespace tilecheck
