#include <fmt/format.h>

#include <filesystem>

#include "campaign/folder.hpp"
#include "campaign/record.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"
#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "core/files.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

/// Gives the name of its file in `out`.
std::string copy_finding(const CampaignFinding& finding, const std::string& out) {
  const Discovery& discovery = finding.discovery;
  std::string name;
  if (!discovery.file.empty()) {
    name = finding.folder == out
               ? discovery.file
               : save_failure(out, discovery, read_file(finding.path(), limits::kFileBytes));
  } else if (discovery.has_case()) {
    name = save_failure(out, discovery, to_json(noted_case(discovery)));
  }
  for (const std::string& path : finding.other_files) {
    if (fs::equivalent(fs::absolute(path).parent_path(), out)) continue;
    save_failure(out, {.failure = discovery.failure, .shrunk = !names_unshrunk_case(path)},
                 read_file(path, limits::kFileBytes));
  }
  return name;
}

void write_merged_record(const RunRecord& run, const std::string& out) {
  const std::string path = record_path(out, run.settings);
  fs::create_directories(fs::path(path).parent_path());
  const FileLock lock(lock_path(path));
  if (lock.is_held_by_another()) {
    throw HarnessError(fmt::format("another process is running {} in {}; merge into another folder",
                                   run_title(run.settings), out));
  }
  replace_file(path, record_text(run));
}

/// A record keeps all its findings with their cases, but names only the files that `out` has.
void copy_campaign(CampaignFolder campaign, const std::string& out) {
  fs::create_directories(out);
  std::set<size_t> changed;
  for (size_t i = 0; i < campaign.runs.size(); ++i) {
    if (campaign.runs[i].folder == out) continue;
    changed.insert(i);
    campaign.runs[i].disposable = false;
    for (Discovery& discovery : campaign.runs[i].totals.discoveries) discovery.file.clear();
  }
  for (const CampaignFinding& finding : campaign.findings) {
    const std::string name = copy_finding(finding, out);
    if (!finding.run) continue;
    for (Discovery& recorded : campaign.runs[*finding.run].totals.discoveries) {
      const Failure& failure = finding.discovery.failure;
      if (recorded.failure.test_case != failure.test_case || recorded.file == name ||
          recorded.failure.finding.signature() != failure.finding.signature())
        continue;
      recorded.file = name;
      changed.insert(*finding.run);
    }
  }
  for (const size_t run : changed) write_merged_record(campaign.runs[run], out);
}

/// Folders that may not be what was meant: they are merged all the same.
std::vector<std::string> doubts_about(const std::vector<std::string>& folders) {
  std::vector<std::string> warnings;
  std::map<std::string, std::string> folder_by_run;
  std::vector<std::pair<std::string, RunSettings>> checks;
  for (const std::string& folder : folders) {
    const std::vector<std::string> paths = record_paths(folder);
    if (paths.empty()) {
      warnings.push_back(fmt::format("{} has no record in {}, so only its saved cases are taken",
                                     folder, kRecordFolder));
    }
    for (const std::string& path : paths) {
      const RunSettings run = read_record(path).settings;
      if (const auto [first, is_new] = folder_by_run.try_emplace(run_id(run), folder); !is_new) {
        warnings.push_back(fmt::format("{} is in {} and again in {}, and counts once",
                                       run_title(run), first->second, folder));
      }
      if (run.command == "check") checks.emplace_back(folder, common_to_shards(run));
    }
  }
  for (const auto& [folder, run] : checks) {
    const auto& [first_folder, first] = checks.front();
    if (run_id(run) == run_id(first)) continue;
    const std::string ours = options_apart(first, run);
    const std::string theirs = options_apart(run, first);
    warnings.push_back(
        (folder == first_folder
             ? fmt::format("{} has one run with {} and another with {}", folder, ours, theirs)
             : fmt::format("{} has {} and {} has {}", first_folder, ours, folder, theirs)) +
        ", so they are added up as separate runs");
    break;
  }
  return warnings;
}

}  // namespace

CampaignFolder merge_campaigns(const std::vector<std::string>& folders, const std::string& out) {
  require_folder_at(out, "--out");
  std::vector<std::string> all = folders;
  if (fs::exists(out)) all.insert(all.begin(), out);
  CampaignFolder given = read_campaign(all);
  if (given.runs.empty() && given.findings.empty())
    throw InvalidInput(folders[0], "holds no record of a run, and no saved failure");
  std::vector<std::string> warnings = doubts_about(folders);
  warnings.insert(warnings.end(), given.warnings.begin(), given.warnings.end());
  copy_campaign(std::move(given), out);
  CampaignFolder merged = read_campaign({out});
  merged.warnings = std::move(warnings);
  return merged;
}

}  // namespace tilecheck
