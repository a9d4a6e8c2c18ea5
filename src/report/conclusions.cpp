#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"
#include "core/locations.hpp"
#include "report/model_report.hpp"
#include "report/summary.hpp"

namespace tilecheck {
namespace {

std::string search_text(const CampaignTotals& totals) {
  return totals.model.empty() ? coverage_text(totals) : model_text(totals.model);
}

std::string model_line(const CampaignTotals& totals) {
  return totals.model.empty() ? "" : "  the model's calls: " + model_tally(totals.model) + "\n";
}

/// Named defects come from a long list, so those that were not seen are left out.
std::string known_text(const RunOutcome& outcome) {
  const CampaignTotals& totals = outcome.record.totals;
  std::string text;
  std::set<std::string> shown;
  for (const Group& entry : outcome.known.unfixed()) {
    const int64_t seen = times_seen(totals, entry);
    if ((seen > 0 || entry.name.empty()) && shown.insert(entry.title()).second)
      text += "  " + known_line(entry.title(), seen) + "\n";
  }
  for (const Group& entry : outcome.known.fixed())
    text += fmt::format("  FIXED {}: its case now passes\n", entry.title());
  const std::string release = release_of(totals.scope.backend);
  if (outcome.record.known.empty() && !totals.discoveries.empty() && shipped_known_file(release))
    text += fmt::format(
        "if TT-NN's own known defects are among these, leave them out with --known {}\n", release);
  return text;
}

}  // namespace

std::string progress_text(const CampaignTotals& totals, double done) {
  const auto unshrunk = std::ranges::find(totals.discoveries, false, &Discovery::shrunk);
  if (unshrunk != totals.discoveries.end())
    return fmt::format("shrinking {}, after {}", unshrunk->label, counted(totals.cases, "case"));
  // Without a limit, a search around a model does not know how long it will be.
  if (done == 0 && !totals.model.empty()) return status_text(totals);
  return fmt::format("{:.0f}% {}", 100 * done, status_text(totals));
}

std::string check_text(const RunOutcome& outcome, const std::string& folder,
                       const std::vector<ShownFinding>& findings, const std::string& command) {
  const RunRecord& record = outcome.record;
  const CampaignTotals& totals = record.totals;
  const char* stop = totals.lost.empty() ? " (interrupted)" : " (the backend was lost)";
  std::string text = fmt::format(
      "{}\n{}: {}{}\n{}", search_text(totals), run_title(record.settings), status_text(totals),
      record.finished ? "" : stop, calls_line(totals) + model_line(totals));
  for (const ShownFinding& finding : findings) text += finding.brief_text();
  for (const Discovery& fixed : outcome.fixed)
    text += fmt::format("  FIXED {}: {} now passes\n", fixed.label, path_of(folder, fixed));
  return text + known_text(outcome) + mishaps_text(totals) +
         (record.finished || command.empty() ? "" : fmt::format("to go on: {}\n", command));
}

Json check_json(const RunOutcome& outcome, const std::string& folder,
                const std::vector<ShownFinding>& findings) {
  const RunRecord& record = outcome.record;
  Json json{{"seed", record.settings.seed}};
  json.update(summary_json(record.totals, record.cpu_seconds, findings));
  if (const std::string trouble = why_no_pass(record.totals); !trouble.empty())
    json["error"] = trouble;
  json.update({{"known", outcome.known.json(record.totals)},
               {"fixed", Json::array()},
               {"shard", record.settings.shard.number},
               {"shards", record.settings.shard.count},
               {"finished", record.finished}});
  for (const Discovery& fixed : outcome.fixed)
    json["fixed"].push_back({{"signature", fixed.label}, {"file", path_of(folder, fixed)}});
  json.update(calls_json(record.totals));
  return json;
}

std::string merge_text(const CampaignFolder& campaign, const std::string& folder,
                       const std::vector<ShownFinding>& findings) {
  const CampaignTotals& totals = campaign.totals;
  std::string text;
  for (const ShownFinding& finding : findings) text += finding.full_text() + "\n";
  if (totals.cases > 0) text += search_text(totals) + "\n";
  text += fmt::format("{} in {}: {}\n{}", counted(std::ssize(campaign.runs), "run"), folder,
                      status_text(totals), calls_line(totals) + model_line(totals));
  for (const ShownFinding& finding : findings) text += finding.brief_text();
  for (const auto& [title, count] : totals.known) text += "  " + known_line(title, count) + "\n";
  return text + mishaps_text(totals);
}

Json merge_json(const CampaignFolder& campaign, const std::string& folder,
                const std::vector<ShownFinding>& findings) {
  Json json{{"out", folder}};
  json.update(summary_json(campaign.totals, campaign.cpu_seconds, findings));
  json.update({{"runs", Json::array()}, {"warnings", campaign.warnings}});
  for (const RunRecord& run : campaign.runs) {
    json["runs"].push_back({{"command", run.settings.command},
                            {"seed", run.settings.seed},
                            {"shard", run.settings.shard.number},
                            {"shards", run.settings.shard.count},
                            {"cases", run.totals.cases},
                            {"finished", run.finished}});
  }
  json.update(calls_json(campaign.totals));
  return json;
}

}  // namespace tilecheck
