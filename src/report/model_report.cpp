#include "report/model_report.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <utility>

#include "core/terminal.hpp"

namespace tilecheck {
namespace {

constexpr size_t kWastersShown = 10;

std::string waste_text(const CallReports& model) {
  std::multimap<int64_t, std::string, std::greater<>> files;
  for (const auto& [file, report] : model) {
    if (report.wasted_bytes > 0) files.emplace(report.wasted_bytes, file);
  }
  if (files.empty()) return "";
  std::vector<Row> rows;
  for (const auto& [bytes, file] : files) {
    if (rows.size() < kWastersShown) rows.push_back({grouped(bytes), file, model.at(file).waste});
  }
  const size_t more = files.size() - rows.size();
  return "\nBytes wasted on padding and idle cores\n" + table(rows, "rll", "  ") +
         (more > 0 ? fmt::format("  and {} more, which --json and `report` list\n", more) : "");
}

}  // namespace

std::string verdict_text(const CallReport& report) {
  if (report.verdict.empty()) return "not run";
  return report.verdict + (report.detail.empty() ? "" : ": " + report.detail);
}

std::string neighbours_text(const CallReport& report) {
  return grouped(report.neighbours) +
         (report.refused_neighbours > 0
              ? fmt::format(", {} refused", grouped(report.refused_neighbours))
              : "");
}

std::string model_tally(const CallReports& model) {
  std::map<std::string, int64_t> counts;
  int64_t breaking = 0;
  for (const auto& [file, report] : model) {
    ++counts[report.verdict];
    breaking += report.nearest_break && report.verdict != "wrong" ? 1 : 0;
  }
  std::vector<std::string> parts;
  for (const std::string verdict : {"right", "wrong", "sanitized", "unjudged", "refused", ""}) {
    if (counts[verdict] > 0)
      parts.push_back(
          fmt::format("{} {}", grouped(counts[verdict]), verdict.empty() ? "not run" : verdict));
  }
  return fmt::format("{}; a nearby change breaks {}", fmt::join(parts, ", "),
                     breaking == 0 ? "none" : grouped(breaking));
}

std::string model_text(const CallReports& model) {
  std::vector<Row> rows{{"case", "inputs", "verdict", "neighbours"}};
  for (const auto& [file, report] : model)
    rows.push_back({file, report.call.substr(report.call.find(' ') + 1),
                    report.verdict.empty() ? "not run" : report.verdict, neighbours_text(report)});
  const std::string lines = table(rows, "llll", "  ");
  size_t end = lines.find('\n') + 1;
  std::string text = "The model's calls\n" + lines.substr(0, end);
  for (const auto& [file, report] : model) {
    const size_t start = std::exchange(end, lines.find('\n', end) + 1);
    text += lines.substr(start, end - start);
    if (!report.detail.empty()) text += fmt::format("      {}\n", verdict_text(report));
    if (!report.ran_as.empty()) text += fmt::format("      ran as {}\n", report.ran_as);
    if (const auto& broken = report.nearest_break; broken && report.verdict != "wrong")
      text += fmt::format("      BREAKS with {}: {}\n", broken->change, broken->signature);
  }
  return text + waste_text(model);
}

}  // namespace tilecheck
