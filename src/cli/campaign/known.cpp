#include "cli/campaign/known.hpp"

#include <utility>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "cli/campaign/json_lists.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/summary.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

int64_t times_seen(const CampaignTotals& totals, const Group& group) {
  const auto found = totals.known.find(group.title());
  return found == totals.known.end() ? 0 : found->second;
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
      Group& entry = unfixed_.emplace_back(Group{node["signature"].text()});
      if (node.has("needs")) entry.needs = read_needs(node["needs"]);
      if (node.has("case"))
        entry.witness = parse_case(node["case"].json().dump(), node["case"].place());
    }
  }
}

void KnownFailures::replay(const BackendFactory& make_backend) {
  if (unfixed_.empty()) return;
  const std::unique_ptr<Backend> backend = make_backend();
  const auto passes = [&](const Case& test_case) {
    return judge(test_case, validate(test_case), *backend).word() == "pass";
  };
  for (Group& entry : std::exchange(unfixed_, {})) {
    // What an earlier case left in memory could hide the failure.
    const bool fixed = entry.witness && passes(*entry.witness) &&
                       (!backend->start_afresh() || passes(*entry.witness));
    (fixed ? fixed_ : unfixed_).push_back(std::move(entry));
  }
}

std::vector<JsonObject> KnownFailures::json(const CampaignTotals& totals) const {
  std::vector<JsonObject> objects;
  const auto add = [&](const Group& entry, bool fixed, int64_t seen) {
    JsonObject& object = objects.emplace_back().add("signature", entry.signature);
    object.add("needs", needs_json(entry.needs)).add("fixed", fixed).add("seen", seen);
    if (entry.witness) object.add_raw("case", one_line_json(*entry.witness));
  };
  for (const Group& entry : unfixed_) add(entry, false, times_seen(totals, entry));
  for (const Group& entry : fixed_) add(entry, true, 0);
  return objects;
}

std::string KnownFailures::text(const CampaignTotals& totals) const {
  std::string lines;
  for (const Group& entry : unfixed_)
    lines += "  " + known_line(entry.title(), times_seen(totals, entry)) + "\n";
  for (const Group& entry : fixed_)
    lines += fmt::format("  FIXED {}: its case now passes\n", entry.title());
  return lines;
}

}  // namespace tilecheck::cli
