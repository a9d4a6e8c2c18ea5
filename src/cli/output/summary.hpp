#pragma once

#include "cli/arguments.hpp"
#include "cli/output/json_object.hpp"
#include "cli/output/junit.hpp"
#include "properties/campaign/totals.hpp"

/// How `check`, `fuzz` and `merge` show what was found: as text, JSON and JUnit.
namespace tilecheck::cli {

struct ShownFinding {
  Discovery discovery;
  /// Both are empty if it has no file.
  std::string path;
  std::string replay_command;

  /// `arguments` are those of the run that found it.
  ShownFinding(Discovery found, const std::string& folder, const Arguments& arguments);

  /// The message, the case and what to do next.
  std::string full_text() const;
  /// For the list at the end.
  std::string brief_text() const;
  JsonObject json() const;
  JunitCase junit() const;
};

std::vector<ShownFinding> shown_findings(const CampaignTotals& totals, const std::string& folder,
                                         const Arguments& arguments);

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
JsonObject& add_summary(JsonObject& object, const CampaignTotals& totals, double cpu_seconds,
                        const std::vector<ShownFinding>& findings);

/// The keys on calls and refusals, which `check` and `merge` have.
JsonObject& add_calls(JsonObject& object, const CampaignTotals& totals);
/// The commonest first.
std::vector<JsonObject> refusals_json(const CampaignTotals& totals);

/// No call was judged, and cases were refused, met a fault of the set-up or went unjudged.
bool judged_nothing(const CampaignTotals& totals);
/// Why a run is no pass even without a finding, or nothing.
std::string why_no_pass(const CampaignTotals& totals);

/// A failure for each finding, and a pass for each property that has none. With `strict`, refusals
/// and unjudged calls are a failure too.
std::vector<JunitCase> junit_cases(const CampaignTotals& totals,
                                   const std::vector<ShownFinding>& findings, bool strict = false);

/// It says on standard error why, if the status is 3.
ExitStatus status_of(const CampaignTotals& totals, const std::vector<ShownFinding>& findings,
                     bool strict);

}  // namespace tilecheck::cli
