// Joins the records and saved cases of campaign folders.

#include "campaign/folder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "campaign/record.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> distinct_folders(const std::vector<std::string>& given) {
  std::vector<std::string> folders;
  std::set<fs::path> seen;
  for (const std::string& folder : given) {
    std::error_code error;
    if (const fs::directory_iterator listing(folder, error); error)
      throw InvalidInput(folder, "cannot be read as a campaign folder: " + error.message());
    if (seen.insert(fs::canonical(folder)).second) folders.push_back(folder);
  }
  return folders;
}

bool saw_a_fix(const RunRecord& later, const RunRecord& earlier) {
  return std::ranges::any_of(earlier.totals.discoveries, [&](const Discovery& found) {
    return has_fixed(later, found.failure.test_case);
  });
}

/// Of several records of one run, the one that got furthest, and then the latest. One from before a
/// fix is of other code, and gives way however far it got.
std::vector<RunRecord> each_run_once(const std::vector<RunRecord>& records) {
  std::multimap<double, const RunRecord*> oldest_first;
  for (const RunRecord& record : records) oldest_first.emplace(record.updated, &record);
  const auto progress = [](const RunRecord& run) {
    return std::tuple{run.totals.cases, run.finished, run.updated};
  };
  std::map<std::string, RunRecord> furthest;
  for (const auto& [updated, record] : oldest_first) {
    RunRecord& kept = furthest.try_emplace(run_id(record->settings), *record).first->second;
    if (progress(*record) > progress(kept) || (updated > kept.updated && saw_a_fix(*record, kept)))
      kept = *record;
  }
  std::vector<RunRecord> runs;
  runs.reserve(furthest.size());
  for (auto& [id, run] : furthest) runs.push_back(std::move(run));
  std::ranges::sort(runs, {}, [](const RunRecord& run) {
    const RunSettings& settings = run.settings;
    return std::tuple{settings.seed, settings.shard.count, settings.shard.number, run_id(settings)};
  });
  return runs;
}

template <class T>
void widen(Accepted<T>& all, const Accepted<T>& more) {
  if (!all.listed) all.listed.emplace();
  for (const T& value : *more.listed) {
    if (!all.has(value)) all.listed->push_back(value);
  }
}

void add_totals(CampaignFolder& campaign, const RunRecord& run) {
  campaign.totals.add_counts(run.totals);
  campaign.totals.seconds += run.totals.seconds;
  campaign.cpu_seconds += run.cpu_seconds;
  if (run.settings.command != "check") return;
  Capabilities& all = campaign.totals.scope.backend;
  const Capabilities& more = run.totals.scope.backend;
  all.external = more.external && (all.external || !all.ops.listed);
  widen(all.ops, more.ops);
  widen(all.layouts, more.layouts);
  widen(all.buffer_types, more.buffer_types);
  widen(all.memory_layouts, more.memory_layouts);
}

/// A file is spoken for if its folder's record names it, and the record that is kept of that run
/// has such a finding too.
std::set<fs::path> recorded_files(const std::vector<RunRecord>& records,
                                  const std::vector<RunRecord>& runs) {
  std::map<std::string, const RunRecord*> kept;
  for (const RunRecord& run : runs) kept[run_id(run.settings)] = &run;
  std::set<fs::path> files;
  for (const RunRecord& record : records) {
    const Counts& labels = kept.at(run_id(record.settings))->totals.failures;
    for (const Discovery& discovery : record.totals.discoveries) {
      if (labels.contains(discovery.label)) files.insert(path_of(record.folder, discovery));
    }
  }
  return files;
}

std::vector<CampaignFinding> recorded_findings(const std::vector<RunRecord>& runs) {
  std::vector<CampaignFinding> findings;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (Discovery discovery : runs[i].totals.discoveries) {
      if (!file_is_there(runs[i].folder, discovery)) discovery.file.clear();
      // No run replays what crashed a fuzzer, so deleting the input is how it is cleared.
      const bool is_cleared =
          runs[i].settings.command == "fuzz" && !discovery.has_case() && discovery.file.empty();
      if (!is_cleared) findings.push_back({std::move(discovery), i, runs[i].folder});
    }
  }
  return findings;
}

}  // namespace

std::string CampaignFinding::path() const { return path_of(folder, discovery); }

CampaignFolder read_campaign(const std::vector<std::string>& folders) {
  const std::vector<std::string> distinct = distinct_folders(folders);
  std::vector<RunRecord> records;
  for (const std::string& folder : distinct) {
    for (const std::string& path : record_paths(folder))
      records.emplace_back(read_record(path)).folder = folder;
  }
  CampaignFolder campaign{.runs = each_run_once(records)};
  for (const RunRecord& run : campaign.runs) add_totals(campaign, run);

  std::vector<CampaignFinding> findings = recorded_findings(campaign.runs);
  const std::set<fs::path> recorded = recorded_files(records, campaign.runs);
  for (const std::string& folder : distinct) {
    SavedCases saved = read_saved_cases(folder);
    std::ranges::move(saved.warnings, std::back_inserter(campaign.warnings));
    for (Discovery& discovery : saved.failures) {
      if (!recorded.contains(path_of(folder, discovery)))
        findings.push_back({std::move(discovery), std::nullopt, folder});
    }
  }
  campaign.findings = grouped_findings(std::move(findings), campaign.runs);
  for (const CampaignFinding& finding : campaign.findings)
    campaign.totals.failures[finding.discovery.label] = finding.discovery.count;
  std::ranges::move(gaps_in(campaign.runs), std::back_inserter(campaign.warnings));
  return campaign;
}

}  // namespace tilecheck
