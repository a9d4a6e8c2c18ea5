#include "properties/nki/pattern.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include "neuron/kernel/kernel.hpp"

namespace tilecheck {
namespace {

using Words = std::vector<std::string>;

constexpr double kUsualMostExtent = 1024;
constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kDimLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view kNameLetters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_abcdefghijklmnopqrstuvwxyz";
constexpr size_t kMostFormulaBytes = 200;

Words pieces_of(std::string_view text, std::string_view separator) {
  Words pieces;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(end + separator.size()))
    pieces.emplace_back(text.substr(0, end));
  pieces.emplace_back(text);
  return pieces;
}

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool is_dim_name(std::string_view text) {
  return is_made_of(text, kDimLetters) && is_made_of(text.substr(0, 1), kCapitals);
}

bool is_dtype(const std::string& text) {
  return std::ranges::count(loops::kTypeNames, text) > 0 || text == "bool" ||
         (text.starts_with("float") && text.ends_with("_x4"));
}

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

/// Whole numbers and dims under + - * / and brackets.
std::optional<Formula> parse_formula(std::string_view text) {
  if (text.empty() || text.size() > kMostFormulaBytes) return std::nullopt;
  if (const auto number = whole_text_as<int32_t>(text))
    return Formula{static_cast<double>(*number)};
  if (is_dim_name(text)) return Formula{.name = std::string(text)};
  for (const std::string_view operations : {"+-", "*/"}) {
    int depth = 0;
    for (size_t at = text.size(); at-- > 1;) {
      depth += (text[at] == ')' ? 1 : 0) - (text[at] == '(' ? 1 : 0);
      if (depth != 0 || operations.find(text[at]) == std::string_view::npos) continue;
      const auto left = parse_formula(text.substr(0, at));
      const auto right = parse_formula(text.substr(at + 1));
      if (!left || !right) return std::nullopt;
      return Formula{.operation = text[at], .operands = {*left, *right}};
    }
  }
  if (!text.starts_with('(') || !text.ends_with(')')) return std::nullopt;
  return parse_formula(text.substr(1, text.size() - 2));
}

/// "LEAST..MOST" or "LEAST..MOST:STEP"
std::optional<Variable> parse_range(const std::string& name, std::string_view text) {
  const Words parts = pieces_of(text, ":");
  const Words ends = pieces_of(parts[0], "..");
  if (parts.size() > 2 || ends.size() != 2) return std::nullopt;
  const auto least = parse_formula(ends[0]);
  const auto most = parse_formula(ends[1]);
  const auto step = parse_formula(parts.size() == 2 ? parts[1] : "1");
  if (!least || !most || !step) return std::nullopt;
  return Variable{.name = name, .least = *least, .most = most, .step = *step};
}

/// Calls `visit(position, length)` for each name that stands by itself and in no string, from the
/// last.
template <class Visitor>
void for_each_name(std::string_view text, const Visitor& visit) {
  std::vector<std::pair<size_t, size_t>> names;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    if (text[at] == '\'' || text[at] == '"') {
      end = std::min(text.find(text[at], at + 1), text.size() - 1) + 1;
      continue;
    }
    end = std::max(std::min(text.find_first_not_of(kNameLetters, at), text.size()), at + 1);
    const bool is_part = (at > 0 && text[at - 1] == '.') || text.substr(end).starts_with('=') ||
                         text.substr(end).starts_with('.');
    if (!is_part) names.emplace_back(at, end - at);
  }
  for (auto name = names.rbegin(); name != names.rend(); ++name) visit(name->first, name->second);
}

class PatternParser {
 public:
  CallPattern parse(const loops::NkiCall& given, const Words& dims) && {
    pattern_.call = given;
    for (const std::string& text : dims) add_dim(text);
    for (const std::string& text : given.arguments) add_argument(text);
    add_grid(given.grid);
    for (const ArgumentPattern& argument : pattern_.arguments) {
      for_each_name(argument.text, [&](size_t at, size_t length) {
        used_.insert(argument.text.substr(at, length));
      });
    }
    for (const std::string& text : dims) {
      if (!used_.contains(pieces_of(text, "=")[0]))
        throw InvalidInput("--dim " + text, "no argument uses this dim");
    }
    return std::move(pattern_);
  }

 private:
  bool has(const std::string& name) const {
    return std::ranges::count(pattern_.variables, name, &Variable::name) > 0;
  }

  void use(const Formula& formula) {
    for (const Formula& operand : formula.operands) use(operand);
    if (formula.name.empty()) return;
    used_.insert(formula.name);
    if (!has(formula.name))
      pattern_.variables.push_back({.name = formula.name, .most = Formula{kUsualMostExtent}});
  }

  void add(Variable variable, const std::string& place) {
    for (const Formula& formula : {variable.least, variable.most.value(), variable.step})
      use(formula);
    if (has(variable.name))
      throw InvalidInput(place, "a dim is given once, and before any whose range depends on it");
    const auto is_number = [](const Formula& it) { return it.name.empty() && it.operation == 0; };
    if (is_number(variable.least) && is_number(*variable.most) &&
        variable.most->number < variable.least.number)
      throw InvalidInput(place, "the range is empty");
    if (is_number(variable.step) && variable.step.number < 1)
      throw InvalidInput(place, "a step is 1 or more");
    pattern_.variables.push_back(std::move(variable));
  }

  void add_dim(const std::string& text) {
    const Words sides = pieces_of(text, "=");
    std::optional<Variable> variable;
    if (sides.size() == 2 && is_dim_name(sides[0])) {
      const bool is_fixed = sides[1].find("..") == std::string::npos;
      variable = parse_range(sides[0], is_fixed ? sides[1] + ".." + sides[1] : sides[1]);
    }
    if (!variable)
      throw InvalidInput(
          "--dim " + text,
          "expected a name in capitals and a range, as in M=1..512 or K=128..1024:128");
    add(std::move(*variable), "--dim " + text);
  }

  /// Gives the name of the variable.
  std::string add_choice(const std::string& name, Words choices) {
    const auto last = static_cast<double>(choices.size() - 1);
    if (!has(name)) {
      pattern_.variables.push_back({.name = name,
                                    .kind = Variable::Kind::choice,
                                    .least = {0},
                                    .most = Formula{last},
                                    .choices = std::move(choices)});
    }
    return name;
  }

  /// The same list is the same choice wherever it stands.
  std::string add_dtypes(const std::string& text, const std::string& place) {
    const Words dtypes = pieces_of(text, ",");
    if (dtypes.size() == 1) return text;
    // The tracer would see a misspelt one only once it is drawn.
    if (const auto odd = std::ranges::find_if_not(dtypes, is_dtype); odd != dtypes.end())
      throw InvalidInput(place, fmt::format("expected a dtype, not \"{}\"", *odd));
    return add_choice(text, dtypes);
  }

  bool add_tensor(const std::string& text, ArgumentPattern& argument, const std::string& place) {
    const Words parts = pieces_of(text, ":");
    if (parts.size() < 2 || parts.size() > 3 ||
        !is_made_of(parts[0], std::string(kDimLetters) + "x+-*/()"))
      return false;
    for (const std::string& extent : pieces_of(parts[0], "x")) {
      const std::optional<Formula> formula = parse_formula(extent);
      if (!formula)
        throw InvalidInput(place, "expected extents such as 128, M or 2*K, with x between them");
      use(argument.extents.emplace_back(*formula));
    }
    argument.text = add_dtypes(parts[1], place);
    argument.values = parts.size() == 3 ? parts[2] : "";
    return true;
  }

  void add_argument(const std::string& whole) {
    const std::string place = "--arg " + whole;
    const std::string name = fmt::format("--arg {}", pattern_.arguments.size() + 1);
    ArgumentPattern& argument = pattern_.arguments.emplace_back();
    std::error_code ignored;
    const size_t sign = whole.find('=');
    if (sign != std::string::npos && is_made_of(whole.substr(0, sign), kNameLetters) &&
        !std::filesystem::exists(whole, ignored))
      argument.keyword = whole.substr(0, sign + 1);
    const std::string text = argument.text = whole.substr(argument.keyword.size());
    if (add_tensor(text, argument, place) || text.find(".npy") != std::string::npos) return;
    if (auto range = parse_range(name, text)) {
      add(std::move(*range), place);
      argument.text = name;
    } else if (std::ranges::all_of(pieces_of(text, ","), is_dtype)) {
      argument.text = add_dtypes(text, place);
    } else if (text.find('|') != std::string::npos &&
               text.find_first_of("'\"") == std::string::npos) {
      argument.text = add_choice(name, pieces_of(text, "|"));
    }
  }

  /// What is no pattern is left for the tracer to read, or to complain of.
  void add_grid(const std::string& text) {
    if (text.find_first_of(std::string(kCapitals) + ".") == std::string::npos) return;
    for (const std::string& extent : pieces_of(text, "x")) {
      const std::string name = fmt::format("--grid {}", pattern_.grid.size() + 1);
      std::optional<Formula> formula = parse_formula(extent);
      if (auto range = parse_range(name, extent)) {
        add(std::move(*range), "--grid " + text);
        formula = {.name = name};
      }
      if (!formula) throw InvalidInput("--grid " + text, "expected extents such as 2, B or 1..2");
      use(pattern_.grid.emplace_back(*formula));
    }
  }

  CallPattern pattern_;
  std::set<std::string> used_;
};

Shape values_of(const std::vector<Formula>& formulas, const Numbers& numbers) {
  Shape values;
  for (const Formula& formula : formulas)
    values.push_back(static_cast<int64_t>(std::clamp(formula.value(numbers), -0x1p40, 0x1p40)));
  return values;
}

}  // namespace

std::optional<ValueSpan> ValueSpan::parse(std::string_view text) {
  const Words ends = pieces_of(text, "..");
  const auto low = whole_text_as<double>(ends.front());
  const auto high = whole_text_as<double>(ends.back());
  return ends.size() == 2 && low && high ? std::optional(ValueSpan{*low, *high}) : std::nullopt;
}

std::string ValueSpan::text() const { return fmt::format("{}..{}", low, high); }

std::shared_ptr<const CallPattern> parse_pattern(const loops::NkiCall& given, const Words& dims) {
  return std::make_shared<const CallPattern>(PatternParser().parse(given, dims));
}

Shape shape_of(const ArgumentPattern& argument, const Numbers& numbers) {
  return values_of(argument.extents, numbers);
}

std::string text_of(const ArgumentPattern& argument, const DrawnCall& drawn) {
  const std::vector<Variable>& variables = drawn.pattern->variables;
  std::string text = argument.text;
  if (const auto own = std::ranges::find(variables, text, &Variable::name);
      own != variables.end()) {
    const auto number = static_cast<int64_t>(drawn.numbers.at(text));
    if (own->choices.empty()) return std::to_string(number);
    text = own->choices.at(number);
  }
  if (text.find(".npy") != std::string::npos) return text;
  for_each_name(std::string(text), [&](size_t at, size_t length) {
    if (const auto dim = drawn.numbers.find(text.substr(at, length)); dim != drawn.numbers.end())
      text.replace(at, length, fmt::to_string(static_cast<int64_t>(dim->second)));
  });
  return text;
}

std::optional<DrawnCall> settled(DrawnCall drawn) {
  const CallPattern& pattern = *drawn.pattern;
  for (const Variable& variable : pattern.variables) {
    const auto [least, most, step] = steps_of(variable, drawn.numbers);
    if (most < least) return std::nullopt;
    double& number = drawn.numbers.try_emplace(variable.name, least).first->second;
    const int64_t steps = (std::clamp(static_cast<int64_t>(number), least, most) - least) / step;
    number = static_cast<double>(least + steps * step);
  }
  drawn.values.resize(pattern.arguments.size());
  const auto is_empty = [&](const std::vector<Formula>& extents) {
    return std::ranges::any_of(values_of(extents, drawn.numbers),
                               [](int64_t it) { return it < 1; });
  };
  // With no variable, the tracer says what is wrong with the shape.
  if (!pattern.variables.empty() &&
      (is_empty(pattern.grid) ||
       std::ranges::any_of(pattern.arguments, is_empty, &ArgumentPattern::extents)))
    return std::nullopt;
  return drawn;
}

Case case_of(const DrawnCall& drawn, uint64_t seed) {
  const CallPattern& pattern = *drawn.pattern;
  auto call = std::make_shared<loops::NkiCall>(pattern.call);
  call->drawn = std::make_shared<const DrawnCall>(drawn);
  for (size_t i = 0; i < pattern.arguments.size(); ++i) {
    const ArgumentPattern& argument = pattern.arguments[i];
    std::string text = text_of(argument, drawn);
    if (!argument.extents.empty()) {
      const std::string& values = drawn.values[i].empty() ? argument.values : drawn.values[i];
      text = fmt::format("{}:{}{}{}", fmt::join(shape_of(argument, drawn.numbers), "x"), text,
                         values.empty() ? "" : ":", values);
    }
    call->arguments[i] = argument.keyword + text;
  }
  if (!pattern.grid.empty())
    call->grid = fmt::to_string(fmt::join(values_of(pattern.grid, drawn.numbers), "x"));
  return loops::case_of({}, seed, std::move(call));
}

DrawnCall with_extents_as_dims(const loops::NkiCall& call) {
  CallPattern pattern = *parse_pattern(call, {});
  std::map<double, std::set<const ArgumentPattern*>> owners;
  for (const ArgumentPattern& argument : pattern.arguments) {
    for (const Formula& extent : argument.extents) owners[extent.number].insert(&argument);
  }
  Numbers numbers;
  for (ArgumentPattern& argument : pattern.arguments) {
    for (Formula& extent : argument.extents) {
      if (extent.number <= 1) continue;
      const std::string name = owners[extent.number].size() > 1
                                   ? fmt::format("all {}", extent.number)
                                   : fmt::format("extent {}", numbers.size());
      if (numbers.emplace(name, extent.number).second)
        pattern.variables.push_back({.name = name, .most = extent});
      extent = {.name = name};
    }
  }
  const DrawnCall drawn{std::make_shared<const CallPattern>(std::move(pattern)), numbers};
  return settled(drawn).value_or(DrawnCall{parse_pattern(call, {})});
}

}  // namespace tilecheck
