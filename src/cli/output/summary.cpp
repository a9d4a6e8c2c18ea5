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

std::string shrunk_case_text(const Case& test_case) {
  if (test_case.kernel) return "  shrunk to:\n" + indented(nki_function(*test_case.kernel), "    ");
  if (test_case.steps.empty() || test_case.steps.size() > kStepsShown) return "";
  std::string text = fmt::format(
      "  shrunk to{}:\n",
      test_case.device == DeviceConfig{} ? "" : " (on " + to_json(test_case.device) + ")");
  for (const Step& step : test_case.steps) text += fmt::format("    {}\n", to_json(step));
  return text;
}

/// A set-up under which no case ran is no pass.
bool set_up_failed(const CampaignTotals& totals) {
  return !totals.setup_errors.empty() && judged_nothing(totals);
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
  return fmt::format(
      "  FAIL {}, {}{}{}\n{}", discovery.label,
      discovery.count > 0 ? "seen in " + counted(discovery.count, "case") : "saved earlier",
      discovery.also_in.empty() ? ""
                                : fmt::format(", also of {}", fmt::join(discovery.also_in, ", ")),
      discovery.shrunk ? "" : ", not shrunk yet", advice_text(*this, "    "));
}

JsonObject ShownFinding::json() const {
  JsonObject object = finding_json(discovery.failure.finding);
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

std::vector<std::string> mishaps(const CampaignTotals& totals) {
  std::vector<std::string> lines;
  lines.reserve(totals.unconfirmed.size() + totals.setup_errors.size());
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

bool judged_nothing(const CampaignTotals& totals) {
  int64_t unjudged = totals.refused;
  for (const auto& [reason, count] : totals.setup_errors) unjudged += count;
  return unjudged == totals.cases;
}

std::vector<JunitCase> junit_cases(const CampaignTotals& totals,
                                   const std::vector<ShownFinding>& findings, bool strict) {
  std::vector<JunitCase> cases;
  Counts clean = totals.by_property;
  for (const ShownFinding& finding : findings) {
    cases.push_back(finding.junit());
    clean.erase(finding.discovery.property);
  }
  if (set_up_failed(totals)) {
    cases.push_back({"set-up", JunitCase::Outcome::error, "setup_error", "no case could run",
                     mishaps_text(totals)});
    clean.clear();
  }
  for (const auto& [property, count] : clean) {
    if (judged_nothing(totals)) {
      cases.push_back({.name = property,
                       .outcome = JunitCase::Outcome::skipped,
                       .message = counted(count, "case") + ", all refused"});
    } else {
      cases.push_back({.name = property, .text = counted(count, "case") + ", and no new failure"});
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
  return cases;
}

ExitStatus status_of(const CampaignTotals& totals, const std::vector<ShownFinding>& findings,
                     bool strict) {
  if (!findings.empty() || (strict && totals.refused > 0)) return kFinding;
  return set_up_failed(totals) ? kCouldNotRun : kNothingFound;
}

}  // namespace tilecheck::cli
