// Fits a call to its declaration. Checking, drawing and shrinking all go through this.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "case/declaration.hpp"
#include "case/recorded_call.hpp"
#include "case/rules.hpp"

namespace tilecheck {
namespace {

int64_t to_whole(double number) {
  constexpr auto kLimit = static_cast<double>(limits::kElements);
  return static_cast<int64_t>(std::clamp(number, -kLimit, kLimit));
}

/// Of a JSON value. A switch counts as 0 or 1.
std::optional<double> number_in(const std::string& json) {
  if (json == "true" || json == "false") return json == "true" ? 1 : 0;
  char* end = nullptr;
  const double number = std::strtod(json.c_str(), &end);
  return end == json.c_str() ? std::nullopt : std::optional(number);
}

std::optional<std::string> argument_of(const StepArguments& arguments, const std::string& name) {
  const auto found = std::ranges::find(arguments, name, &StepArguments::value_type::first);
  return found == arguments.end() ? std::nullopt : std::optional(found->second);
}

bool mean_the_same(const std::string& a, const std::string& b) {
  return a == b || (number_in(a) && number_in(a) == number_in(b));
}

int64_t rank_under(const DeclaredInput& input, const Shape& leading) {
  return std::ssize(input.extents) + (input.has_leading ? rank_of(leading) : 0);
}

/// The extent `back` places from the end. `wish` is taken where the extent is free.
int64_t declared_extent(const DeclaredInput& input, const DeclaredCall& call, int64_t back,
                        int64_t wish, bool is_along) {
  const int64_t named = std::ssize(input.extents);
  if (!is_along && back > named) return extent_from_end(call.leading, back - named);
  const Formula& formula = is_along ? input.along_extent : input.extents[named - back];
  return formula.is_free() ? std::max<int64_t>(wish, 1) : to_whole(formula.value(call.numbers));
}

/// How far from the end an axis is, where the last is 1.
int64_t places_back(double axis, int64_t rank) {
  return axis < 0 ? -to_whole(axis) : rank - to_whole(axis);
}

Shape declared_shape(const DeclaredInput& input, const DeclaredCall& call, const Shape* wish) {
  const int64_t rank = rank_under(input, call.leading);
  const int64_t along = input.along.empty() ? 0 : places_back(call.numbers.at(input.along), rank);
  const bool may_be_less = input.broadcasts && wish != nullptr;
  Shape shape(may_be_less ? std::min(rank, rank_of(*wish)) : rank);
  for (int64_t back = 1; back <= rank_of(shape); ++back) {
    const int64_t wished = wish != nullptr ? extent_from_end(*wish, back) : 1;
    shape[shape.size() - back] =
        may_be_less && wished == 1 ? 1 : declared_extent(input, call, back, wished, back == along);
  }
  check_shape(shape, "in");
  return shape;
}

double nearest_integer(const Variable& variable, const Numbers& numbers, double wish) {
  const auto [least, most, step] = steps_of(variable, numbers);
  if (most < least) reject(variable.name.c_str(), "no value lies from {} to {}", least, most);
  const int64_t steps = (std::clamp(to_whole(wish), least, most) - least) / step;
  return static_cast<double>(least + steps * step);
}

double nearest_axis(const Declaration& declaration, const Variable& variable, DeclaredCall& call,
                    double wish) {
  const DeclaredInput& input = declaration.inputs[variable.input];
  const int64_t rank = rank_under(input, call.leading);
  if (rank == 0) reject(variable.name.c_str(), "{} has no axis", input.name);
  const auto axis = static_cast<double>(std::clamp(to_whole(wish), -rank, rank - 1));
  if (!variable.extent.empty()) {
    call.numbers[variable.extent] =
        static_cast<double>(declared_extent(input, call, places_back(axis, rank), 1, false));
  }
  return axis;
}

/// Notes its number, and gives its JSON.
std::string settle(const Declaration& declaration, const Variable& variable, DeclaredCall& call,
                   const std::string& wish) {
  const std::optional<double> number = number_in(wish);
  if (variable.kind == Variable::Kind::choice) {
    const auto found = std::ranges::find_if(
        variable.choices, [&](const std::string& choice) { return mean_the_same(choice, wish); });
    const bool is_there = std::ranges::count(variable.choices, wish) > 0;
    const std::string& chosen =
        is_there ? wish : *(found == variable.choices.end() ? variable.choices.begin() : found);
    call.numbers[variable.name] = number_in(chosen).value_or(0);
    return chosen;
  }
  const double least = variable.least.value(call.numbers);
  double value = number.value_or(least);
  if (variable.kind == Variable::Kind::real) {
    if (!(value >= least && value <= variable.most.value().value(call.numbers))) value = least;
    return Json(call.numbers[variable.name] = value).dump();
  }
  value = variable.kind == Variable::Kind::axis ? nearest_axis(declaration, variable, call, value)
                                                : nearest_integer(variable, call.numbers, value);
  return std::to_string(to_whole(call.numbers[variable.name] = value));
}

/// The declared input of each tensor of a step. A count that is left out takes what is there.
std::vector<const DeclaredInput*> inputs_taken(const Declaration& declaration,
                                               StepArguments& arguments, int64_t tensors) {
  int64_t left = tensors;
  for (const DeclaredInput& input : declaration.inputs)
    left -= input.count.empty()
                ? 1
                : to_whole(number_in(argument_of(arguments, input.count).value_or("")).value_or(0));
  std::vector<const DeclaredInput*> taken;
  for (const DeclaredInput& input : declaration.inputs) {
    if (!input.count.empty() && !argument_of(arguments, input.count)) {
      const bool is_list =
          std::ranges::find(declaration.variables, input.count, &Variable::name)->kind ==
          Variable::Kind::integer;
      const int64_t count = std::clamp<int64_t>(left, 0, is_list ? tensors : 1);
      arguments.emplace_back(input.count, std::to_string(count));
      left -= count;
    }
    const double count = input.count.empty()
                             ? 1
                             : number_in(argument_of(arguments, input.count).value()).value_or(0);
    taken.insert(taken.end(), std::clamp<int64_t>(to_whole(count), 0, tensors + 1), &input);
  }
  if (std::ssize(taken) != tensors)
    reject("in", "the call takes {} tensors, not {}", taken.size(), tensors);
  return taken;
}

template <class T>
bool is_among(T value, const std::vector<T>& values) {
  return std::ranges::count(values, value) > 0;
}

std::string range_text(const Variable& variable, const DeclaredCall& call) {
  if (variable.kind == Variable::Kind::choice)
    return fmt::format("one of {}", fmt::join(variable.choices, ", "));
  if (variable.kind == Variable::Kind::axis) return "an axis of its input";
  const double step = variable.step.value(call.numbers);
  return fmt::format(
      "from {}{}{}", variable.least.value(call.numbers),
      variable.most ? fmt::format(" to {}", variable.most->value(call.numbers)) : " up",
      step == 1 ? "" : fmt::format(" in steps of {}", step));
}

void check_arguments(const Declaration& declaration, const Step& step, const DeclaredCall& call) {
  std::vector<std::string_view> keys;
  for (const Variable& variable : declaration.variables) {
    if (!variable.is_written) continue;
    keys.push_back(variable.name);
    const std::optional<std::string> given = argument_of(step.arguments, variable.name);
    const bool is_count =
        std::ranges::count(declaration.inputs, variable.name, &DeclaredInput::count) > 0;
    if (!given && !is_count) reject(variable.name.c_str(), "it is missing");
    if (given && !mean_the_same(*given, argument_of(call.arguments, variable.name).value()))
      reject(variable.name.c_str(), "{} is not {}", given->substr(0, 80),
             range_text(variable, call));
  }
  for (const auto& [key, value] : step.arguments) {
    if (std::ranges::count(keys, key) == 0) reject("", "{}", unknown_name(key, keys, "key"));
  }
}

}  // namespace

IntegerSteps steps_of(const Variable& variable, const Numbers& numbers) {
  return {to_whole(variable.least.value(numbers)),
          variable.most ? to_whole(variable.most->value(numbers)) : limits::kElements,
          std::max<int64_t>(to_whole(variable.step.value(numbers)), 1)};
}

DeclaredCall nearest_call(const Declaration& declaration, const StepArguments& arguments,
                          const Numbers& dims, const Shape& leading,
                          const std::vector<Shape>& shapes) {
  DeclaredCall call{.leading = leading};
  for (const Variable& variable : declaration.variables) {
    const auto shown = dims.find(variable.name);
    const std::string wish = shown != dims.end()
                                 ? std::to_string(to_whole(shown->second))
                                 : argument_of(arguments, variable.name).value_or("");
    std::string value = settle(declaration, variable, call, wish);
    if (variable.is_written) call.arguments.emplace_back(variable.name, std::move(value));
  }
  std::ranges::sort(call.arguments);
  for (const DeclaredInput& input : declaration.inputs) {
    for (int64_t left = input.count.empty() ? 1 : to_whole(call.numbers.at(input.count)); left > 0;
         --left) {
      const size_t place = call.shapes.size();
      call.shapes.push_back(
          declared_shape(input, call, place < shapes.size() ? &shapes[place] : nullptr));
      call.inputs.push_back(&input);
    }
  }
  return call;
}

DeclaredCall nearest_call(const Step& step, const std::vector<Shape>& shapes) {
  const Declaration& declaration = *declaration_of(step.op);
  if (declaration.is_recorded) return recorded_call(step, shapes);
  StepArguments arguments = step.arguments;
  const std::vector<const DeclaredInput*> inputs =
      inputs_taken(declaration, arguments, std::ssize(shapes));
  Numbers dims;
  std::optional<Shape> leading;
  // Tensors that show their dims in full speak first.
  for (const bool in_full : {true, false}) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      const DeclaredInput& input = *inputs[i];
      if (in_full == (input.broadcasts || !input.along.empty())) continue;
      const int64_t named = std::ssize(input.extents);
      if (input.has_leading && !leading)
        leading.emplace(shapes[i].begin(), shapes[i].end() - std::min(named, rank_of(shapes[i])));
      for (int64_t back = 1; back <= named; ++back)
        dims.emplace(input.extents[named - back].name, extent_from_end(shapes[i], back));
    }
  }
  for (const Variable& variable : declaration.variables) {
    if (variable.is_written) dims.erase(variable.name);
  }
  DeclaredCall call = nearest_call(declaration, arguments, dims, leading.value_or(Shape{}), shapes);
  if (call.shapes.size() != shapes.size())
    reject("in", "the call cannot take {} tensors", shapes.size());
  return call;
}

std::vector<Shape> shapes_of(InputTypes inputs) {
  std::vector<Shape> shapes;
  for (const TensorType* input : inputs) shapes.push_back(input->shape);
  return shapes;
}

std::optional<std::string> misfit(const Declaration& declaration, const DeclaredInput& input,
                                  const TensorType& type) {
  if (!is_among(type.dtype, input.dtypes)) return std::string(name_of(type.dtype));
  if (declaration.is_in_catalogue) return std::nullopt;
  if (!is_among(type.layout, input.layouts)) return fmt::format("{} layout", name_of(type.layout));
  if (!is_among(type.memory.buffer_type, input.buffer_types))
    return fmt::format("{} buffers", name_of(type.memory.buffer_type));
  if (!is_among(type.memory.memory_layout, input.memory_layouts))
    return fmt::format("{} memory", name_of(type.memory.memory_layout));
  return std::nullopt;
}

std::vector<Shape> declared_result_shapes(const Step& step, InputTypes inputs) {
  const Declaration& declaration = *declaration_of(step.op);
  if (!declaration.declarer) {
    if (step.result_shapes.empty()) reject("result_shapes", "it lists no shape");
    return step.result_shapes;
  }
  if (declaration.is_recorded) {
    if (step.memory && !takes_result_memory(step))
      reject("memory", R"(the call needs "memory_config": {{"memory": "result"}} for it)");
    return declaration.declarer->result_shapes(step, inputs);
  }
  const DeclaredCall call = nearest_call(step, shapes_of(inputs));
  check_arguments(declaration, step, call);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DeclaredInput& input = *call.inputs[i];
    if (inputs[i]->shape != call.shapes[i]) {
      reject("in", "{} is {}, which does not fit {} and the ranges of its dims; {} would",
             input.name, to_text(inputs[i]->shape), in_quotes(input.shape_text),
             to_text(call.shapes[i]));
    }
    if (const auto lacking = misfit(declaration, input, *inputs[i]))
      reject("in", "{} is not declared to take {}", input.name, *lacking);
    if (input.is_overwritten && std::ranges::count(step.in, step.in[i]) > 1)
      reject("in", "{} is written over, and cannot be another input too", input.name);
  }
  if (step.memory && !declaration.places_results)
    reject("memory", "{} is not declared with a result_memory()", name_of(step.op));
  return step.result_shapes.empty() ? declaration.declarer->result_shapes(step, inputs)
                                    : step.result_shapes;
}

std::vector<size_t> overwritten_inputs(const Step& step, InputTypes inputs) {
  const Declaration* declaration = declaration_of(step.op);
  if (declaration == nullptr ||
      std::ranges::none_of(declaration->inputs, &DeclaredInput::is_overwritten))
    return {};
  const DeclaredCall call = nearest_call(step, shapes_of(inputs));
  std::vector<size_t> places;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (call.inputs[i]->is_overwritten) places.push_back(i);
  }
  return places;
}

}  // namespace tilecheck
