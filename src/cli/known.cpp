#include "cli/known.hpp"

#include <utility>

#include "case/case_file.hpp"
#include "case/json_document.hpp"
#include "case/limits.hpp"
#include "cli/findings.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

Needs read_needs(const JsonNode& node) {
  node.allow_keys(kTraitNames);
  Needs needs;
  for (const auto& member : node.json().items()) {
    const JsonNode values = node[member.key()];
    for (size_t i = 0; i < values.size(); ++i) needs[member.key()].insert(values.item(i).text());
  }
  return needs;
}

int64_t times_seen(const CampaignTotals& totals, size_t index) {
  return totals.known.contains(index) ? totals.known.at(index) : 0;
}

std::string title_of(const Group& group) {
  return group.needs.empty() ? group.signature
                             : fmt::format("{} ({})", group.signature, to_text(Trigger{group.needs}));
}

}  // namespace

KnownFailures::KnownFailures(const std::string& path) {
  if (path.empty()) return;
  const JsonDocument document = parse_json(read_file(path, limits::kFileBytes), path);
  const JsonNode root(document.root, path);
  if (!root.has("findings") && !root.has("known"))
    root.fail(R"(expected a list "findings" or "known", as `check --json` prints)");
  for (const char* key : {"known", "findings"}) {
    for (size_t i = 0; root.has(key) && i < root[key].size(); ++i) {
      const JsonNode node = root[key].item(i);
      if (node.has("fixed") && node["fixed"].boolean()) continue;
      Entry& entry = unfixed_.emplace_back(Entry{{node["signature"].text()}});
      if (node.has("needs")) entry.group.needs = read_needs(node["needs"]);
      if (node.has("case")) entry.test_case = parse_case(node["case"].json().dump(), node["case"].place());
    }
  }
}

void KnownFailures::replay(const BackendFactory& make_backend) {
  if (unfixed_.empty()) return;
  const std::unique_ptr<Backend> backend = make_backend();
  const auto passes = [&](const Case& test_case) {
    return judge(test_case, validate(test_case), *backend).word() == "pass";
  };
  for (Entry& entry : std::exchange(unfixed_, {})) {
    // What an earlier case left in memory could hide the failure.
    const bool fixed = entry.test_case && passes(*entry.test_case) &&
                       (!backend->start_afresh() || passes(*entry.test_case));
    (fixed ? fixed_ : unfixed_).push_back(std::move(entry));
  }
}

std::vector<Group> KnownFailures::unfixed() const {
  std::vector<Group> groups;
  groups.reserve(unfixed_.size());
  for (const Entry& entry : unfixed_) groups.push_back(entry.group);
  return groups;
}

std::vector<JsonObject> KnownFailures::json(const CampaignTotals& totals) const {
  std::vector<JsonObject> objects;
  const auto add = [&](const Entry& entry, bool fixed, int64_t seen) {
    JsonObject& object = objects.emplace_back().add("signature", entry.group.signature);
    object.add("needs", needs_json(entry.group.needs)).add("fixed", fixed).add("seen", seen);
    if (entry.test_case) object.add_raw("case", one_line_json(*entry.test_case));
  };
  for (size_t i = 0; i < unfixed_.size(); ++i) add(unfixed_[i], false, times_seen(totals, i));
  for (const Entry& entry : fixed_) add(entry, true, 0);
  return objects;
}

std::string KnownFailures::text(const CampaignTotals& totals) const {
  std::string lines;
  for (size_t i = 0; i < unfixed_.size(); ++i) {
    lines += fmt::format("  known {}, seen in {}\n", title_of(unfixed_[i].group),
                         counted(times_seen(totals, i), "case"));
  }
  for (const Entry& entry : fixed_)
    lines += fmt::format("  FIXED {}: its case now passes\n", title_of(entry.group));
  return lines;
}

}  // namespace tilecheck::cli
