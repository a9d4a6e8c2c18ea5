#include "report/summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "campaign/model_json.hpp"
#include "campaign/saved_cases.hpp"
#include "case/case_file.hpp"
#include "core/terminal.hpp"
#include "report/findings.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

constexpr size_t kReasonsShown = 5;

int64_t setup_errors_of(const CampaignTotals& totals) {
  int64_t errors = 0;
  for (const auto& [reason, count] : totals.setup_errors) errors += count;
  return errors;
}

/// An estimate may overshoot.
int64_t distinct_calls_of(const CampaignTotals& totals) {
  return std::min(totals.distinct_calls.count(), totals.judged_calls);
}

std::string advice_text(const ShownFinding& shown, std::string_view indent) {
  const Discovery& discovery = shown.discovery;
  std::string text = trigger_line(discovery.trigger, indent);
  if (!shown.path.empty())
    return fmt::format("{}{}replay: {}\n", text, indent, shown.replay_command);
  if (!discovery.has_case()) return text;
  return fmt::format("{0}{1}NOT SAVED; put this line in a file to replay it:\n{1}{2}\n", text,
                     indent, one_line(json_of(noted_case(discovery))));
}

}  // namespace

ShownFinding::ShownFinding(Discovery found, const std::string& folder, const BackendChoice& choice)
    : discovery(std::move(found)),
      path(path_of(folder, discovery)),
      replay_command(path.empty() ? "" : tilecheck::replay_command(choice, path)) {}

std::string ShownFinding::full_text() const {
  const auto& [test_case, finding] = discovery.failure;
  return fmt::format("FAIL {}, {}\n{}{}{}", discovery.label, origin_of(discovery),
                     finding_text(finding, test_case),
                     discovery.shrunk ? presenter_of(test_case).shrunk_text(test_case) : "",
                     advice_text(*this, "  "));
}

std::string ShownFinding::brief_text() const {
  const std::string conditions = conditions_text(discovery.failure);
  return fmt::format(
      "  FAIL {}, {}{}{}\n{}{}", discovery.label,
      discovery.count > 0 ? "seen in " + counted(discovery.count, "case") : "saved earlier",
      discovery.also_in.empty() ? ""
                                : fmt::format(", also of {}", fmt::join(discovery.also_in, ", ")),
      discovery.shrunk ? "" : ", not shrunk yet",
      conditions.empty() ? "" : indented(conditions, "    "), advice_text(*this, "    "));
}

Json ShownFinding::json() const {
  Json json = failure_json(discovery.failure);
  json.update({{"file", path},
               {"trigger", to_text(discovery.trigger)},
               {"needs", needs_json(discovery.trigger.for_grouping())},
               {"label", discovery.label},
               {"count", discovery.count},
               {"shrunk", discovery.shrunk},
               {"property", discovery.property}});
  if (discovery.index) json.update({{"seed", discovery.seed}, {"index", *discovery.index}});
  if (!discovery.also_in.empty()) json["also_in"] = discovery.also_in;
  if (!discovery.reproducer.empty()) json["reproducer"] = discovery.reproducer;
  if (discovery.has_case()) json["case"] = json_of(noted_case(discovery));
  return json;
}

JunitCase ShownFinding::junit() const {
  const Finding& finding = discovery.failure.finding;
  return {.name = discovery.label,
          .outcome = JunitCase::Outcome::failure,
          .type = std::string(name_of(finding.kind)),
          .message = finding.message.empty() ? origin_of(discovery) : finding.message,
          .text = full_text()};
}

std::vector<ShownFinding> shown_findings(const CampaignTotals& totals, const std::string& folder,
                                         const BackendChoice& choice) {
  std::vector<ShownFinding> findings;
  findings.reserve(totals.discoveries.size());
  for (const Discovery& discovery : totals.discoveries)
    findings.emplace_back(discovery, folder, choice);
  return findings;
}

std::string status_text(const CampaignTotals& totals) {
  const double rate = static_cast<double>(totals.cases) / std::max(totals.seconds, 1e-3);
  return fmt::format(
      "{} in {:.1f} s ({} a second), {} refused, {}", counted(totals.cases, "case"), totals.seconds,
      rate > 0 && rate < 9.95 ? fmt::format("{:.1f}", rate)
                              : grouped(std::llround(std::min(rate, 1e18))),
      grouped(totals.refused), counted(std::ssize(totals.failures), "distinct failure"));
}

std::string calls_text(const CampaignTotals& totals) {
  if (totals.judged_calls + totals.unjudged_calls == 0) return "";
  return fmt::format("{} judged ({} distinct), {} unjudged", grouped(totals.judged_calls),
                     grouped(distinct_calls_of(totals)), grouped(totals.unjudged_calls));
}

std::string calls_line(const CampaignTotals& totals) {
  const std::string text = calls_text(totals);
  return text.empty() ? "" : "  op calls: " + text + "\n";
}

std::vector<std::string> mishaps(const CampaignTotals& totals) {
  std::vector<std::string> lines;
  for (const Refusals* refusals : commonest_refusals(totals)) {
    if (lines.size() == kReasonsShown) break;
    lines.push_back(
        fmt::format("refused in {}: {}", counted(refusals->count, "case"), refusals->reason));
  }
  for (const auto& [signature, count] : totals.unconfirmed) {
    lines.push_back(fmt::format("unconfirmed {}, in {}: a fresh process did not show it", signature,
                                counted(count, "case")));
  }
  for (const auto& [reason, count] : totals.setup_errors)
    lines.push_back(fmt::format("set-up error in {}: {}", counted(count, "case"), reason));
  return lines;
}

std::string mishaps_text(const CampaignTotals& totals) {
  std::string text;
  for (const std::string& line : mishaps(totals)) text += "  " + line + "\n";
  return text;
}

std::string known_line(const std::string& title, int64_t count) {
  return fmt::format("known {}, seen in {}", title, counted(count, "case"));
}

Json summary_json(const CampaignTotals& totals, double cpu_seconds,
                  const std::vector<ShownFinding>& findings) {
  Json json{{"cases", totals.cases},
            {"refused", totals.refused},
            {"seconds", totals.seconds},
            {"cpu_seconds", cpu_seconds},
            {"findings", Json::array()}};
  for (const ShownFinding& finding : findings) json["findings"].push_back(finding.json());
  return json;
}

Json calls_json(const CampaignTotals& totals) {
  Json json{{"judged_calls", totals.judged_calls},
            {"unjudged_calls", totals.unjudged_calls},
            {"distinct_calls", distinct_calls_of(totals)},
            {"refusals", refusals_json(totals)},
            {"unconfirmed", counts_json(totals.unconfirmed)},
            {"setup_errors", counts_json(totals.setup_errors)},
            {"coverage", coverage_json(totals)}};
  if (!totals.model.empty()) json["model"] = model_json(totals.model);
  return json;
}

bool judged_nothing(const CampaignTotals& totals) {
  // A sanitizer judges real kernels, whether or not their values are known.
  if (totals.judged_calls > 0 || totals.coverage.kernels.cases > 0 ||
      !totals.coverage.kernel_lines.empty())
    return false;
  return totals.unjudged_calls > 0 || totals.refused + setup_errors_of(totals) == totals.cases;
}

std::string why_no_pass(const CampaignTotals& totals) {
  if (!totals.lost.empty()) return totals.lost;
  if (2 * setup_errors_of(totals) > totals.cases) return "most cases met a set-up error";
  return totals.cases > 0 && totals.discoveries.empty() && judged_nothing(totals)
             ? "nothing was judged"
             : "";
}

std::vector<JunitCase> junit_cases(const CampaignTotals& totals,
                                   const std::vector<ShownFinding>& findings, bool strict) {
  std::vector<JunitCase> cases;
  Counts clean = totals.by_property;
  for (const ShownFinding& finding : findings) {
    cases.push_back(finding.junit());
    clean.erase(finding.discovery.property);
  }
  if (const std::string trouble = why_no_pass(totals); !trouble.empty()) {
    cases.push_back(setup_error_case(trouble + "\n" + mishaps_text(totals)));
  }
  for (const auto& [property, count] : clean) {
    if (why_no_pass(totals).empty() && !judged_nothing(totals)) {
      cases.push_back({.name = property, .text = counted(count, "case") + ", and no new failure"});
    } else if (totals.setup_errors.empty()) {
      cases.push_back({.name = property,
                       .outcome = JunitCase::Outcome::skipped,
                       .message = counted(count, "case") + ", which show no pass"});
    }
  }
  for (const auto& [title, count] : totals.known) {
    cases.push_back({.name = title,
                     .outcome = JunitCase::Outcome::skipped,
                     .message = "a known failure, seen in " + counted(count, "case")});
  }
  if (strict && totals.refused > 0) {
    cases.push_back({"--strict", JunitCase::Outcome::failure, "refused",
                     counted(totals.refused, "case") + " refused"});
  }
  if (strict && totals.unjudged_calls > 0) {
    cases.push_back({"--strict", JunitCase::Outcome::failure, "unjudged",
                     counted(totals.unjudged_calls, "call") + " unjudged"});
  }
  return cases;
}

}  // namespace tilecheck
