#pragma once

#include <string>
#include <vector>

#include "campaign/folder.hpp"
#include "campaign/runs.hpp"
#include "case/json.hpp"
#include "core/terminal.hpp"
#include "report/junit.hpp"

/// How `check`, `fuzz` and `merge` show what was found: as text, JSON and JUnit.
namespace tilecheck {

struct ShownFinding {
  Discovery discovery;
  /// Both are empty if it has no file.
  std::string path;
  std::string replay_command;

  /// `choice` is that of the run that found it.
  ShownFinding(Discovery found, const std::string& folder, const BackendChoice& choice);

  /// The message, the case and what to do next.
  std::string full_text() const;
  /// For the list at the end.
  std::string brief_text() const;
  Json json() const;
  JunitCase junit() const;
};

std::vector<ShownFinding> shown_findings(const CampaignTotals& totals, const std::string& folder,
                                         const BackendChoice& choice);

/// "1,000 cases in 0.5 s (2,000 a second), 0 refused, 1 distinct failure"
std::string status_text(const CampaignTotals& totals);
/// "120 judged (80 distinct), 2 unjudged", or nothing if no op ran.
std::string calls_text(const CampaignTotals& totals);
std::string calls_line(const CampaignTotals& totals);
/// A line for each of the commonest reasons for refusal, and for each fault of the set-up.
std::vector<std::string> mishaps(const CampaignTotals& totals);
std::string mishaps_text(const CampaignTotals& totals);
std::string known_line(const std::string& title, int64_t count);

/// The keys that all three commands have.
Json summary_json(const CampaignTotals& totals, double cpu_seconds,
                  const std::vector<ShownFinding>& findings);

/// The keys on calls and refusals, which `check` and `merge` have.
Json calls_json(const CampaignTotals& totals);

/// No call was judged, and cases were refused, met a fault of the set-up or went unjudged.
bool judged_nothing(const CampaignTotals& totals);
/// Why a run is no pass even without a finding, or nothing.
std::string why_no_pass(const CampaignTotals& totals);

/// A failure for each finding, and a pass for each property that has none. With `strict`, refusals
/// and unjudged calls are a failure too.
std::vector<JunitCase> junit_cases(const CampaignTotals& totals,
                                   const std::vector<ShownFinding>& findings, bool strict = false);

/// A name and a text each: the mean case, and the shares of the rarer features.
std::vector<Row> coverage_figures(const CampaignTotals& totals);
/// The calls of each op by layout and placement, and then the figures.
std::string coverage_text(const CampaignTotals& totals);
Json coverage_json(const CampaignTotals& totals);

// What each command prints at its end.
std::string progress_text(const CampaignTotals& totals, double done);
/// `command` is the one that goes on with an unfinished run.
std::string check_text(const RunOutcome& outcome, const std::string& folder,
                       const std::vector<ShownFinding>& findings, const std::string& command);
Json check_json(const RunOutcome& outcome, const std::string& folder,
                const std::vector<ShownFinding>& findings);
std::string merge_text(const CampaignFolder& campaign, const std::string& folder,
                       const std::vector<ShownFinding>& findings);
Json merge_json(const CampaignFolder& campaign, const std::string& folder,
                const std::vector<ShownFinding>& findings);

}  // namespace tilecheck
