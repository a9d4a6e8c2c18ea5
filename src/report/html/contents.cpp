#include "report/html/contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "campaign/run_settings.hpp"
#include "case/case_file.hpp"
#include "core/files.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

void ask_the_simulator(ReportedFinding& reported) {
  if (!reported.discovery.has_case()) return;
  BackendChoice choice;
  // As in corpus/faults, where each case is named after the fault that it shows.
  if (const std::string stem = fs::path(reported.path).stem(); is_planted_fault(stem))
    choice.faults = {stem};
  Failure& failure = reported.discovery.failure;
  const std::optional<Rerun> rerun = rerun_on_simulator(failure.test_case, choice);
  if (!rerun || !rerun->verdict.finding) return;
  const Finding& seen = *rerun->verdict.finding;
  if (seen.signature() != failure.finding.signature()) return;
  failure.finding = seen;
  reported.choice = choice;
  reported.witness = Witness::simulator;
}

void add_users_case(const std::string& path, ReportContents& contents) {
  Case test_case = load_case(path);
  const std::optional<Rerun> rerun = rerun_on_simulator(test_case, {});
  if (rerun && rerun->verdict.finding) {
    const Finding& finding = *rerun->verdict.finding;
    contents.findings.push_back({.discovery = {.failure = {std::move(test_case), finding},
                                               .label = finding.signature(),
                                               .file = fs::path(path).filename()},
                                 .path = path,
                                 .witness = Witness::simulator});
    return;
  }
  std::string outcome = "not run: too large for a report";
  if (rerun)
    outcome = rerun->verdict.refusal ? "refused: " + rerun->verdict.refusal->reason : "pass";
  contents.other_cases.push_back({path, std::move(test_case), std::move(outcome)});
}

void add_users_cases(ReportContents& contents) {
  const std::vector<std::string> files = json_files_in(contents.folder);
  std::set<fs::path> paths(files.begin(), files.end());
  for (const ReportedFinding& finding : contents.findings) {
    paths.erase(finding.path);
    for (const std::string& path : finding.other_files) paths.erase(path);
  }
  std::vector<std::string>& warnings = contents.campaign.warnings;
  for (const fs::path& path : paths) {
    try {
      add_users_case(path, contents);
    } catch (const InvalidInput& error) {
      const std::string warning = fmt::format("passing over {}", error.what());
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
}

}  // namespace

ReportContents read_report_contents(const std::string& folder) {
  ReportContents contents{folder, read_campaign({folder})};
  const CampaignFolder& campaign = contents.campaign;
  for (const CampaignFinding& found : campaign.findings) {
    ReportedFinding reported{found.discovery, found.path(), {}, Witness::none, found.other_files};
    if (found.run) {
      reported.choice = request_of(campaign.runs[*found.run]);
      reported.witness = Witness::record;
    } else {
      ask_the_simulator(reported);
    }
    contents.findings.push_back(std::move(reported));
  }
  // In a campaign's folder, other files are no part of what it found.
  if (!campaign.runs.empty()) return contents;
  add_users_cases(contents);
  if (contents.findings.empty() && contents.other_cases.empty()) {
    throw InvalidInput(folder,
                       "holds no record of a run and no valid case; folders below it are not read");
  }
  return contents;
}

}  // namespace tilecheck
