#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "backend/declarer.hpp"
#include "case/declaration.hpp"
#include "cli/arguments.hpp"
#include "core/terminal.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

using NameLists = std::map<std::string, std::vector<std::string>>;

std::string source_of(Op op) {
  const Declaration* declaration = declaration_of(op);
  if (declaration == nullptr) return "built-in";
  return declaration->is_in_catalogue ? "catalogue" : declaration->place;
}

std::string lists_text(const std::string& title, const NameLists& lists) {
  constexpr size_t kWidth = 100;
  std::string text = lists.empty() ? "" : title + "\n";
  for (const auto& [heading, names] : lists) {
    std::string line = fmt::format("  {} ({}):", heading, names.size());
    for (const std::string& name : names) {
      if (line.size() + name.size() >= kWidth) text += std::exchange(line, "   ") + "\n";
      line += " " + name;
    }
    text += line + "\n";
  }
  return lists.empty() ? "" : text + "\n";
}

/// What the installed TT-NN has that the catalogue lacks, and the other way round.
struct Survey {
  std::string release{};
  int64_t covered = 0;
  int64_t registered = 0;
  std::vector<std::string> missing{};
  /// By the reason.
  NameLists not_covered{};
};

Survey survey_of_ttnn() {
  const JsonDocument document = ask_declarer(device_ops().back(), {{"request", "survey"}});
  const JsonNode root = document.root("");
  Survey survey{root["release"].text(), root["covered"].integer(), root["registered"].integer(),
                root["missing"].map(&JsonNode::text)};
  for (const std::string& reason : root["not_covered"].keys())
    survey.not_covered[reason] = root["not_covered"][reason].map(&JsonNode::text);
  return survey;
}

Json ops_json(const std::optional<Survey>& survey) {
  Json json{{"ops", Json::array()}};
  for (const Op op : device_ops())
    json["ops"].push_back(
        {{"name", name_of(op)}, {"family", family_of(op)}, {"source", source_of(op)}});
  if (!survey) return json;
  json.update(
      {{"release", survey->release}, {"missing", survey->missing}, {"not_covered", Json::array()}});
  for (const auto& [reason, names] : survey->not_covered) {
    for (const std::string& name : names)
      json["not_covered"].push_back({{"name", name}, {"reason", reason}});
  }
  return json;
}

std::string ops_text(const std::optional<Survey>& survey) {
  NameLists built_in;
  NameLists catalogue;
  NameLists declared;
  for (const Op op : device_ops()) {
    const std::string source = source_of(op);
    const std::string family(family_size(op) > 1 || source == "catalogue" ? family_of(op)
                                                                          : "others");
    (source == "built-in"    ? built_in
     : source == "catalogue" ? catalogue
                             : declared)[family]
        .emplace_back(name_of(op));
  }
  const std::string text = lists_text("Built in, for every backend", built_in) +
                           lists_text("TT-NN's own, for --backend ttnn", catalogue) +
                           lists_text("Declared in --ops", declared);
  if (!survey) return text + "With --backend ttnn this also lists what is not covered.\n";
  return text + lists_text("Not covered", survey->not_covered) +
         (survey->missing.empty()
              ? ""
              : lists_text("Skipped", {{"this release lacks them", survey->missing}})) +
         fmt::format("{} of the {} ops of {} are covered\n", survey->covered, survey->registered,
                     survey->release);
}

}  // namespace

ExitStatus list_ops(const Arguments& arguments) {
  const bool surveys = runs_ttnn(arguments);
  try {
    load_declarations(arguments, true);
  } catch (const HarnessError& error) {
    if (surveys || !arguments.op_files.empty()) throw;
    warn(fmt::format("only the built-in ops are listed: {}", error.what()));
  }
  const std::optional<Survey> survey = surveys ? std::optional(survey_of_ttnn()) : std::nullopt;
  if (arguments.json)
    print_json(ops_json(survey));
  else
    say(ops_text(survey));
  return kNothingFound;
}

}  // namespace tilecheck
