#include "campaign/known.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "campaign/failure_json.hpp"
#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "core/files.hpp"
#include "core/locations.hpp"

namespace tilecheck {
namespace {

/// An entry may carry any other key, as a report's findings do. But a slip for one that counts
/// would make it excuse too much.
void reject_slips(const JsonNode& entry) {
  constexpr std::array<std::string_view, 4> kKeys{"signature", "needs", "case", "fixed"};
  for (const std::string& key : entry.keys()) {
    const auto near = near_name(key, kKeys);
    if (near && *near != key && !entry.has(*near)) entry.fail(unknown_name(key, kKeys, "key"));
  }
}

std::string read_signature(const JsonNode& node) {
  const std::string& text = node.text();
  const size_t colon = std::min(text.find(':'), text.size());
  const auto kind = parse_name<FindingKind>(text.substr(0, colon), "kind", node.place());
  return std::string(name_of(kind)) + text.substr(colon);
}

Group read_entry(const JsonNode& node) {
  Group entry{read_signature(node["signature"])};
  if (node.has("defect") && node["defect"].is_text()) entry.name = node["defect"].text();
  if (node.has("needs")) entry.needs = read_needs(node["needs"]);
  if (node.has("case")) entry.witness = read_embedded_case(node["case"]);
  return entry;
}

}  // namespace

KnownFailures::KnownFailures(const std::string& path_or_name) {
  if (path_or_name.empty()) return;
  const std::string path = std::filesystem::exists(path_or_name)
                               ? path_or_name
                               : shipped_known_file(path_or_name).value_or(path_or_name);
  const JsonDocument document = parse_json(read_file(path, limits::kFileBytes), path);
  const JsonNode root = document.root(path);
  if (!root.has("findings") && !root.has("known"))
    root.fail(R"(expected a list "findings" or "known", as `check --json` prints)");
  for (const char* key : {"known", "findings"}) {
    for (size_t i = 0; root.has(key) && i < root[key].size(); ++i) {
      const JsonNode node = root[key].item(i);
      reject_slips(node);
      if (!node.has("fixed") || !node["fixed"].boolean()) unfixed_.push_back(read_entry(node));
    }
  }
}

void KnownFailures::replay(const BackendFactory& make_backend) {
  if (std::ranges::none_of(unfixed_, [](const Group& entry) { return entry.witness.has_value(); }))
    return;
  const std::unique_ptr<Backend> backend = make_backend();
  for (Group& entry : std::exchange(unfixed_, {})) {
    if (!entry.witness) {
      unfixed_.push_back(std::move(entry));
      continue;
    }
    const Case& witness = *entry.witness;
    // What an earlier case left in memory could hide the failure.
    backend->start_afresh();
    const Verdict verdict = judge(witness, *backend);
    // On the simulator a report's entry stands for all failures of its signature, as in the report.
    if (!backend->capabilities().external && verdict.finding &&
        entry.includes({witness, *verdict.finding}))
      entry.needs.clear();
    (verdict.proves_a_fix() ? fixed_ : unfixed_).push_back(std::move(entry));
  }
}

std::string release_of(const Capabilities& backend) {
  return fmt::format("{}-{}", backend.library(), backend.version);
}

int64_t times_seen(const CampaignTotals& totals, const Group& group) {
  const auto found = totals.known.find(group.title());
  return found == totals.known.end() ? 0 : found->second;
}

Json KnownFailures::json(const CampaignTotals& totals) const {
  Json list = Json::array();
  const auto add = [&](const Group& entry, bool is_fixed, int64_t seen) {
    list.push_back({{"signature", entry.signature},
                    {"needs", needs_json(entry.needs)},
                    {"fixed", is_fixed},
                    {"seen", seen}});
    if (!entry.name.empty()) list.back()["defect"] = entry.name;
    if (entry.witness) list.back()["case"] = json_of(*entry.witness);
  };
  for (const Group& entry : unfixed_) add(entry, false, times_seen(totals, entry));
  for (const Group& entry : fixed_) add(entry, true, 0);
  return list;
}

}  // namespace tilecheck
