#include "case/recorded_call.hpp"

#include <nlohmann/json.hpp>

namespace tilecheck {
namespace {

nlohmann::json recorded_part(const Step& step, std::string_view key) {
  const auto found = std::ranges::find(step.arguments, key, &StepArguments::value_type::first);
  return found == step.arguments.end() ? nlohmann::json() : nlohmann::json::parse(found->second);
}

}  // namespace

DeclaredCall recorded_call(const Step& step, const std::vector<Shape>& shapes) {
  const std::vector<DeclaredInput>& inputs = declaration_of(step.op)->inputs;
  const nlohmann::json overwritten = recorded_part(step, "overwrites");
  DeclaredCall call{.arguments = step.arguments, .shapes = shapes};
  for (size_t i = 0; i < shapes.size(); ++i)
    call.inputs.push_back(&inputs[overwritten == i ? 1 : 0]);
  return call;
}

bool takes_result_memory(const Step& step) {
  const nlohmann::json keywords = recorded_part(step, "kwargs");
  return keywords.contains("memory_config") &&
         keywords["memory_config"] == nlohmann::json{{"memory", "result"}};
}

std::vector<std::string> options_of(const Step& step) {
  const nlohmann::json options = recorded_part(step, "options");
  return options.is_object() ? JsonNode(options, "").keys() : std::vector<std::string>();
}

void drop_option(Step& step, const std::string& name) {
  nlohmann::json options = recorded_part(step, "options");
  if (!options.contains(name)) return;
  options.erase(name);
  std::ranges::find(step.arguments, "options", &StepArguments::value_type::first)->second =
      options.dump();
}

std::optional<std::string> take_built_in_form(Step& step) {
  const nlohmann::json form = recorded_part(step, "elsewhere");
  std::erase_if(step.arguments, [](const auto& argument) { return argument.first == "elsewhere"; });
  return form.is_null() ? std::nullopt : std::optional(form.dump());
}

}  // namespace tilecheck
