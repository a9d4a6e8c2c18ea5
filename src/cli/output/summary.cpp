#include "cli/output/summary.hpp"

#include <fmt/ranges.h>

#include "case/case_file.hpp"
#include "cli/campaign/saved_cases.hpp"
#include "cli/nki/nki_source.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/table.hpp"

namespace tilecheck::cli {
namespace {

constexpr size_t kStepsShown = 12;
constexpr size_t kEarlierCasesShown = 2;
constexpr size_t kReasonsShown = 5;

std::string shrunk_case_text(const Case& test_case) {
  if (test_case.kernel) return "  shrunk to:\n" + indented(nki_function(*test_case.kernel), "    ");
  if (test_case.steps.empty() || test_case.steps.size() > kStepsShown) return "";
  std::string text = fmt::format(
      "  shrunk to{}:\n",
      test_case.device == DeviceConfig{} ? "" : " (on " + to_json(test_case.device) + ")");
  const bool lists_history = test_case.history.size() <= kEarlierCasesShown;
  for (const Case& earlier : lists_history ? test_case.history : std::vector<Case>{}) {
    for (const Step& step : earlier.steps) text += fmt::format("    {}\n", to_json(step));
    text += "  and then, as another case:\n";
  }
  for (const Step& step : test_case.steps) text += fmt::format("    {}\n", to_json(step));
  return text;
}

int64_t setup_errors_of(const CampaignTotals& totals) {
  int64_t errors = 0;
  for (const auto& [reason, count] : totals.setup_errors) errors += count;
  return errors;
}

std::vector<const Refusals*> commonest_first(const CampaignTotals& totals) {
  std::multimap<int64_t, const Refusals*, std::greater<>> by_count;
  for (const auto& [rule, refusals] : totals.refusals) by_count.emplace(refusals.count, &refusals);
  std::vector<const Refusals*> sorted;
  sorted.reserve(by_count.size());
  for (const auto& [count, refusals] : by_count) sorted.push_back(refusals);
  return sorted;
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
                     indent, one_line_json(noted_case(discovery)));
}

}  // namespace

ShownFinding::ShownFinding(Discovery found, const std::string& folder, const Arguments& arguments)
    : discovery(std::move(found)),
      path(path_of(folder, discovery)),
      replay_command(path.empty() ? "" : cli::replay_command(arguments, path)) {}

std::string ShownFinding::full_text() const {
  const auto& [test_case, finding] = discovery.failure;
  return fmt::format("FAIL {}, {}\n{}{}{}", discovery.label, origin_of(discovery),
                     finding_text(finding, test_case),
                     discovery.shrunk ? shrunk_case_text(test_case) : "", advice_text(*this, "  "));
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

JsonObject ShownFinding::json() const {
  JsonObject object = failure_json(discovery.failure);
  object.add("file", path)
      .add("trigger", to_text(discovery.trigger))
      .add("needs", needs_json(discovery.trigger.for_grouping()))
      .add("label", discovery.label)
      .add("count", discovery.count)
      .add("shrunk", discovery.shrunk)
      .add("property", discovery.property);
  if (discovery.index) object.add("seed", discovery.seed).add("index", *discovery.index);
  if (discovery.has_case()) object.add_raw("case", one_line_json(noted_case(discovery)));
  return object;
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
                                         const Arguments& arguments) {
  std::vector<ShownFinding> findings;
  findings.reserve(totals.discoveries.size());
  for (const Discovery& discovery : totals.discoveries)
    findings.emplace_back(discovery, folder, arguments);
  return findings;
}

std::string status_text(const CampaignTotals& totals) {
  const double rate = static_cast<double>(totals.cases) / std::max(totals.seconds, 1e-3);
  return fmt::format("{} in {:.1f} s ({} a second), {} refused, {}", counted(totals.cases, "case"),
                     totals.seconds, grouped(static_cast<int64_t>(std::min(rate, 1e18))),
                     grouped(totals.refused),
                     counted(std::ssize(totals.failures), "distinct failure"));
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
  for (const Refusals* refusals : commonest_first(totals)) {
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

JsonObject& add_summary(JsonObject& object, const CampaignTotals& totals, double cpu_seconds,
                        const std::vector<ShownFinding>& findings) {
  std::vector<JsonObject> objects;
  objects.reserve(findings.size());
  for (const ShownFinding& finding : findings) objects.push_back(finding.json());
  return object.add("cases", totals.cases)
      .add("refused", totals.refused)
      .add("seconds", totals.seconds)
      .add("cpu_seconds", cpu_seconds)
      .add("findings", objects);
}

std::vector<JsonObject> refusals_json(const CampaignTotals& totals) {
  std::vector<JsonObject> objects;
  for (const Refusals* refusals : commonest_first(totals)) {
    objects.emplace_back()
        .add("reason", refusals->reason)
        .add("count", refusals->count)
        .add_raw("case", one_line_json(refusals->example));
  }
  return objects;
}

JsonObject& add_calls(JsonObject& object, const CampaignTotals& totals) {
  return object.add("judged_calls", totals.judged_calls)
      .add("unjudged_calls", totals.unjudged_calls)
      .add("distinct_calls", distinct_calls_of(totals))
      .add("refusals", refusals_json(totals));
}

bool judged_nothing(const CampaignTotals& totals) {
  if (totals.judged_calls > 0 || totals.coverage.kernels.cases > 0) return false;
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

ExitStatus status_of(const CampaignTotals& totals, const std::vector<ShownFinding>& findings,
                     bool strict) {
  const bool fails = !findings.empty() || (strict && totals.refused + totals.unjudged_calls > 0);
  const std::string trouble = why_no_pass(totals);
  if (trouble.empty() || (fails && totals.lost.empty())) return fails ? kFinding : kNothingFound;
  std::fflush(stdout);
  warn(trouble);
  return kCouldNotRun;
}

}  // namespace tilecheck::cli
