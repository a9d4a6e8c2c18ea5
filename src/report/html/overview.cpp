#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/run_settings.hpp"
#include "core/terminal.hpp"
#include "report/html/sections.hpp"
#include "report/summary.hpp"

namespace tilecheck {
namespace {

constexpr size_t kRunsListed = 200;
constexpr size_t kRemarksListed = 20;
constexpr size_t kFindingsIndexed = 1000;

Html and_more(size_t all, size_t listed) {
  return all > listed ? aside(fmt::format("And {} more.", all - listed)) : Html();
}

std::string utc_text(double seconds) {
  constexpr double kYear9999 = 2.5e11;
  return fmt::format("{:%Y-%m-%d %H:%M} UTC",
                     fmt::gmtime(static_cast<std::time_t>(std::min(seconds, kYear9999))));
}

Html campaign_facts(const CampaignFolder& campaign) {
  if (campaign.runs.empty()) return aside("The folder holds case files, and no record of a run.");
  std::set<std::string> backends;
  std::set<std::string> faults;
  double updated = 0;
  for (const RunRecord& run : campaign.runs) {
    backends.insert(run.settings.backend);
    faults.insert(run.settings.faults.begin(), run.settings.faults.end());
    updated = std::max(updated, run.updated);
  }
  const CampaignTotals& totals = campaign.totals;
  return fact_list({{"cases", fmt::format("{}, of which {} refused", grouped(totals.cases),
                                          grouped(totals.refused))},
                    {"calls", calls_text(totals)},
                    {"time", fmt::format("{:.1f} s{}; {:.1f} s of CPU", totals.seconds,
                                         campaign.runs.size() > 1 ? ", summed over the runs" : "",
                                         campaign.cpu_seconds)},
                    {"backend", fmt::to_string(fmt::join(backends, ", "))},
                    {"planted faults", fmt::to_string(fmt::join(faults, ", "))},
                    {"last saved", utc_text(updated)}});
}

Html run_table(const std::vector<RunRecord>& runs) {
  if (runs.empty()) return {};
  Html rows;
  for (size_t i = 0; i < std::min(runs.size(), kRunsListed); ++i) {
    std::string command = runs[i].settings.command;
    for (const auto& [flag, value] : flags_of(runs[i].settings)) {
      const bool is_target = runs[i].settings.command == "fuzz" && flag == "--property";
      command += " " + option_text(is_target ? "--target" : flag, value);
    }
    rows += Html("<tr><td>{}</td><td>{}</td><td>{}</td><td><code>{}</code></td></tr>\n",
                 grouped(runs[i].totals.cases), runs[i].totals.discoveries.size(),
                 runs[i].finished ? "finished" : "unfinished", clipped(command));
  }
  return Html(
      "<details><summary>{}</summary>{}{}</details>\n", counted(std::ssize(runs), "run"),
      scrolling_table("index",
                      Html("<th>cases</th><th>findings</th><th>state</th><th>settings</th>"), rows),
      and_more(runs.size(), kRunsListed));
}

Html remarks(const CampaignFolder& campaign) {
  std::vector<std::string> lines = campaign.warnings;
  for (const std::string& line : mishaps(campaign.totals)) lines.push_back(line);
  for (const auto& [title, count] : campaign.totals.known)
    lines.push_back(known_line(title, count));
  if (lines.empty()) return {};
  Html items;
  for (size_t i = 0; i < std::min(lines.size(), kRemarksListed); ++i)
    items += Html("<li>{}</li>\n", clipped(lines[i]));
  return Html("<div class='remarks'><ul>{}</ul>{}</div>\n", items,
              and_more(lines.size(), kRemarksListed));
}

bool checked_nothing(const ReportContents& contents) {
  const CampaignTotals& totals = contents.campaign.totals;
  if (contents.campaign.runs.empty())
    return std::ranges::count(contents.other_cases, "pass", &OtherCase::outcome) == 0;
  return judged_nothing(totals);
}

}  // namespace

std::string report_verdict(const ReportContents& contents) {
  if (!contents.findings.empty()) return counted(std::ssize(contents.findings), "finding");
  return checked_nothing(contents) ? "No case could run" : "No findings";
}

Html overview(const ReportContents& contents) {
  const CampaignFolder& campaign = contents.campaign;
  const bool is_clean = contents.findings.empty() && !checked_nothing(contents);
  return Html(
      "<header><p class='aside'>tilecheck report on <code>{}</code></p>\n<h1 class='{}'>{}</h1>\n"
      "{}{}{}{}</header>\n",
      contents.folder, is_clean ? "pass" : "fail", report_verdict(contents),
      campaign_facts(campaign), remarks(campaign), run_table(campaign.runs),
      campaign.totals.cases > 0 && !contents.findings.empty()
          ? Html("<p><a href='#coverage'>Coverage</a></p>")
          : Html());
}

Html finding_index(const std::vector<ReportedFinding>& findings, size_t with_cards) {
  constexpr size_t kLongestGist = 160;
  Html rows;
  for (size_t i = 0; i < std::min(findings.size(), kFindingsIndexed); ++i) {
    const Discovery& found = findings[i].discovery;
    const std::string& message = found.failure.finding.message;
    const Html label("<code>{}</code>", clipped(found.label, kLongestGist));
    const bool has_card = i < with_cards;
    rows += Html("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n", i + 1,
                 has_card ? Html("<a href='#finding-{}'>{}</a>", i + 1, label) : label,
                 found.count > 0 ? grouped(found.count) : "",
                 has_card && !message.empty()
                     ? clipped(message.substr(0, message.find('\n')), kLongestGist)
                     : found.file);
  }
  return scrolling_table("index", Html("<th></th><th>finding</th><th>cases</th><th></th>"), rows) +
         and_more(findings.size(), kFindingsIndexed);
}

}  // namespace tilecheck
