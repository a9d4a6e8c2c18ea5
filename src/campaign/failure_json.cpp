#include "campaign/failure_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "core/terminal.hpp"
#include "properties/ops/traits.hpp"

namespace tilecheck {

Json finding_json(const Finding& finding) {
  Json json{{"kind", name_of(finding.kind)},
            {"signature", finding.signature()},
            {"message", finding.message}};
  if (finding.step) json["step"] = *finding.step;
  if (finding.line) json["line"] = *finding.line;
  if (finding.address) json["address"] = *finding.address;
  if (const auto& rate = finding.intermittent) json["intermittent"] = {rate->failures, rate->runs};
  if (finding.lost_device) json["lost_device"] = true;
  for (const auto& [key, text] : {std::pair{"core", &finding.core},
                                  {"kernel", &finding.kernel},
                                  {"buffer", &finding.buffer},
                                  {"source", &finding.source},
                                  {"other_source", &finding.other_source},
                                  {"library", &finding.library}}) {
    if (!text->empty()) json[key] = *text;
  }
  return json;
}

Json failure_json(const Failure& failure) {
  Json json = finding_json(failure.finding);
  if (const std::string conditions = conditions_text(failure); !conditions.empty())
    json["conditions"] = conditions;
  return json;
}

std::string conditions_text(const Failure& failure) {
  const auto& [test_case, finding] = failure;
  if (finding.lost_device)
    return "the backend could not start again after it, so only `replay` runs it again";
  if (const auto& rate = finding.intermittent)
    return fmt::format("intermittent: it failed in {} of {} runs", rate->failures, rate->runs);
  if (test_case.history.empty()) return "";
  return fmt::format("it failed after {} in the same process, and passed alone",
                     counted(std::ssize(test_case.history), "earlier case"));
}

Json needs_json(const Needs& needs) { return needs; }

Needs read_needs(const JsonNode& node) {
  node.allow_keys(kTraitNames);
  Needs needs;
  for (const std::string& trait : node.keys()) {
    const Names names = values_of_trait(trait);
    const auto read = [&](const JsonNode& value) {
      // Users' ops bring families of their own.
      if (trait == "family") return value.text();
      const char* answer = value.is_boolean() && value.boolean() ? "yes" : "no";
      return std::string(names[find_name(value.is_boolean() ? answer : value.text(), names, "value",
                                         value.place())]);
    };
    const JsonNode given = node[trait];
    // An empty list matches nothing, and not everything.
    const std::vector<std::string> values =
        given.is_list() ? given.map(read) : std::vector{read(given)};
    needs[trait].insert(values.begin(), values.end());
  }
  return needs;
}

Json counts_json(const Counts& counts) {
  Json json = Json::object();
  for (const auto& [name, count] : counts) {
    // Names that differ only in bytes that are not UTF-8 would become one key, given twice.
    const std::string key = Json::parse(one_line(name));
    json[key] = json.value(key, int64_t{0}) + count;
  }
  return json;
}

std::vector<const Refusals*> commonest_refusals(const CampaignTotals& totals) {
  std::vector<const Refusals*> sorted;
  sorted.reserve(totals.refusals.size());
  for (const auto& [rule, refusals] : totals.refusals) sorted.push_back(&refusals);
  std::ranges::sort(sorted, {}, [](const Refusals* refusals) {
    return std::pair{-refusals->count, std::string_view(refusals->reason)};
  });
  return sorted;
}

Json refusals_json(const CampaignTotals& totals) {
  Json list = Json::array();
  for (const Refusals* refusals : commonest_refusals(totals))
    list.push_back({{"reason", refusals->reason},
                    {"count", refusals->count},
                    {"case", json_of(refusals->example)}});
  return list;
}

}  // namespace tilecheck
