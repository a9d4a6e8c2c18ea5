// Turns a declaration into a row of the registry.
#include "case/declaration.hpp"

#include <fmt/format.h>
#include <cmath>

#include "case/rules.hpp"

namespace tilecheck {
namespace {

Formula read_formula(const JsonNode& node) {
  if (node.is_number()) return {node.number()};
  if (!node.is_list()) return {.name = node.text()};
  return {.operation = node.item(0).text().at(0),
          .operands = {read_formula(node.item(1)), read_formula(node.item(2))}};
}

std::optional<Formula> formula_if_given(const JsonNode& node, std::string_view key) {
  return node.has(key) ? std::optional(read_formula(node[key])) : std::nullopt;
}

Variable read_variable(const JsonNode& node) {
  constexpr std::array<std::string_view, 4> kKinds{"integer", "real", "choice", "axis"};
  return {.name = node["name"].text(),
          .kind = static_cast<Variable::Kind>(find_name(node["kind"].text(), kKinds, "kind", "")),
          .is_written = node["written"].boolean(),
          .least = read_formula(node["least"]),
          .most = formula_if_given(node, "most"),
          .step = read_formula(node["step"]),
          .choices = node["choices"].map(&JsonNode::dump),
          .input = static_cast<size_t>(node["input"].integer()),
          .extent = node["extent"].text()};
}

template <class Enum>
std::vector<Enum> read_enums(const JsonNode& node) {
  return node.map([](const JsonNode& item) { return item.name<Enum>("name"); });
}

DeclaredInput read_declared_input(const JsonNode& node) {
  return {.name = node["name"].text(),
          .shape_text = node["shape"].text(),
          .has_leading = node["leading"].boolean(),
          .extents = node["extents"].map(read_formula),
          .along = node["along"].text(),
          .along_extent = read_formula(node["along_extent"]),
          .count = node["count"].text(),
          .dtypes = read_enums<DType>(node["dtypes"]),
          .layouts = read_enums<Layout>(node["layouts"]),
          .buffer_types = read_enums<BufferType>(node["buffer_types"]),
          .memory_layouts = read_enums<MemoryLayout>(node["memory_layouts"]),
          .low = formula_if_given(node, "low"),
          .high = formula_if_given(node, "high"),
          .broadcasts = node["broadcast"].boolean(),
          .is_distinct = node["distinct"].boolean(),
          .is_overwritten = node["overwritten"].boolean()};
}

/// Those that --dtype speaks of: the dtypes of the first input that can hold floats, if one can.
DTypeSet main_dtypes(const Declaration& declaration) {
  if (declaration.inputs.empty()) return kAllDTypes;
  const auto holds_floats = [](const DeclaredInput& input) {
    return std::ranges::any_of(input.dtypes, is_float);
  };
  const auto found = std::ranges::find_if(declaration.inputs, holds_floats);
  DTypeSet dtypes;
  for (const DType dtype :
       (found == declaration.inputs.end() ? declaration.inputs[0] : *found).dtypes)
    dtypes.add(dtype);
  return dtypes;
}

Op add_declared_row(std::string name, std::string family, Declaration declaration) {
  const DTypeSet dtypes = main_dtypes(declaration);
  return add_op({.name = std::move(name),
                 .family = std::move(family),
                 .dtypes = dtypes,
                 .inputs = {{"x"}},
                 .takes_a_list = true,
                 .shapes = declared_result_shapes,
                 .declaration = std::make_shared<const Declaration>(std::move(declaration))});
}

std::shared_ptr<Declarer>& declarer_of_recorded_calls() {
  static std::shared_ptr<Declarer> declarer;
  return declarer;
}

/// Its inputs stand for any tensor, and for one that the call writes over.
Declaration recorded_declaration() {
  DeclaredInput any{.name = "an input"};
  for (size_t i = 0; i < kDTypeNames.size(); ++i) any.dtypes.push_back(static_cast<DType>(i));
  DeclaredInput overwritten = any;
  overwritten.is_overwritten = true;
  return {.declarer = declarer_of_recorded_calls(),
          .place = "a recorded call",
          .inputs = {any, overwritten},
          .has_reference = true,
          .places_results = true,
          .is_in_catalogue = true,
          .is_recorded = true};
}

}  // namespace

void judge_recorded_calls_by(std::shared_ptr<Declarer> declarer) {
  declarer_of_recorded_calls() = std::move(declarer);
}

double Formula::value(const Numbers& numbers) const {
  if (operation == 0) return name.empty() ? number : numbers.at(name);
  const double a = operands[0].value(numbers);
  const double b = operands[1].value(numbers);
  if (operation == '/') return b == 0 ? 0 : std::floor(a / b);
  if (operation == '*') return a * b;
  return operation == '+' ? a + b : a - b;
}

bool is_loaded(Op op) {
  const Declaration* declaration = declaration_of(op);
  return declaration == nullptr || declaration->declarer != nullptr;
}

bool has_declared_call(const OpCase& test_case) {
  return std::ranges::any_of(test_case.steps,
                             [](const Step& step) { return declaration_of(step.op) != nullptr; });
}

void require_declarations(const OpCase& test_case, const std::string& place) {
  for (const Step& step : test_case.steps) {
    if (is_loaded(step.op) || name_of(step.op).starts_with("ttnn.")) continue;
    throw InvalidInput(
        place, fmt::format("unknown op {}; name the Python file that declares it with --ops",
                           in_quotes(name_of(step.op))));
  }
}

Op add_declared_op(const JsonNode& entry, std::shared_ptr<Declarer> declarer) {
  return add_declared_row(entry["name"].text(), entry["family"].text(),
                          {.declarer = std::move(declarer),
                           .place = entry["place"].text(),
                           .inputs = entry["inputs"].map(read_declared_input),
                           .variables = entry["variables"].map(read_variable),
                           .has_reference = entry["has_reference"].boolean(),
                           .is_exact = entry["exact"].boolean(),
                           .places_results = entry["places_results"].boolean(),
                           .is_in_catalogue = entry["in_catalogue"].boolean()});
}

Op stored_op(const std::string& name) {
  const Names names = names_of(Op{});
  const auto op = static_cast<Op>(std::ranges::find(names, name) - names.begin());
  if (static_cast<size_t>(op) < names.size() && declaration_of(op) != nullptr) return op;
  if (name.starts_with("ttnn.") && name.ends_with(kRecordedSuffix))
    return add_declared_row(name, "", recorded_declaration());
  return add_declared_row(name, "", {.places_results = true});
}

}  // namespace tilecheck
