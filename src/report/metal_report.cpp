#include "report/metal_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "campaign/failure_json.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

using MetalEntry = MetalReport::Entry;

constexpr size_t kMetalWarningsShown = 5;

void add_entry(std::vector<MetalEntry>& entries, const JsonNode& node, const std::string& test) {
  Finding finding = read_kernel_finding(node);
  const auto same = std::ranges::find_if(entries, [&](const MetalEntry& entry) {
    return entry.finding.signature() == finding.signature() &&
           entry.finding.source == finding.source;
  });
  if (same != entries.end()) {
    ++same->count;
    return;
  }
  // pytest adds the phase, as in "test_a.py::test_b (call)".
  entries.push_back({std::move(finding), test.substr(0, test.rfind(" ("))});
}

Json entries_json(const std::vector<MetalEntry>& entries) {
  Json list = Json::array();
  for (const auto& [finding, test, count] : entries) {
    list.push_back(finding_json(finding));
    list.back()["count"] = count;
    if (!test.empty()) list.back()["test"] = test;
  }
  return list;
}

std::string entry_text(const MetalEntry& entry) {
  std::string text = entry.finding.message + "\n";
  if (!entry.finding.source.empty()) text += fmt::format("at {}\n", entry.finding.source);
  if (!entry.finding.other_source.empty())
    text += fmt::format("and {}\n", entry.finding.other_source);
  if (!entry.test.empty()) text += fmt::format("first in {}\n", entry.test);
  return text;
}

std::string entry_heading(std::string_view word, const MetalEntry& entry) {
  return fmt::format("{} {}{}\n", word, entry.finding.signature(),
                     entry.count > 1 ? fmt::format(", {} times", grouped(entry.count)) : "");
}

Finding unknown_values_warning(const MetalReport& report) {
  return {.kind = FindingKind::unjudged,
          .detail = "values",
          .message = fmt::format("The command read values that this chip does not work out, such "
                                 "as the results of a compute kernel's\n"
                                 "arithmetic. Its own assertions on them cannot hold here.{}",
                                 report.command_is_excused()
                                     ? " So its exit status of 1 is not counted as a failure."
                                     : "")};
}

}  // namespace

void MetalReport::add_events(const std::string& path, const std::vector<Group>& accepted) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const JsonDocument document = parse_json_line(line);
    const JsonNode event = document.root("event");
    const auto for_each = [&](const char* key, const auto& take) {
      for (size_t i = 0; event.has(key) && i < event[key].size(); ++i) take(event[key].item(i));
    };
    was_opened |= event.has("opened");
    host_read_unknown |= event.has("read_unknown");
    launches += event.has("launch") ? 1 : 0;
    if (event.has("error")) errors.push_back(event["error"].text());
    if (event.has("lines")) add_kernel_coverage(coverage, read_kernel_coverage(event["lines"]));
    for_each("unchecked", [&](const JsonNode& node) {
      unchecked.emplace(node["source"].text(), node["reason"].text());
    });
    for_each("warnings",
             [&](const JsonNode& node) { add_entry(warnings, node, event["test"].text()); });
    for_each("findings", [&](const JsonNode& node) {
      const Failure failure{{}, read_kernel_finding(node)};
      const bool is_known = std::ranges::any_of(
          accepted, [&](const Group& entry) { return entry.includes(failure); });
      add_entry(is_known ? known : findings, node, event["test"].text());
    });
  }
  // A read out of bounds is a warning until its bytes are used.
  std::erase_if(warnings, [&](const MetalEntry& warning) {
    return std::ranges::any_of(findings, [&](const MetalEntry& entry) {
      return entry.finding.signature() == warning.finding.signature() &&
             entry.finding.source == warning.finding.source;
    });
  });
  if (host_read_unknown) warnings.insert(warnings.begin(), {unknown_values_warning(*this)});
}

std::string MetalReport::shortcoming() const {
  if (!errors.empty()) return "the chip could not go on: " + errors[0];
  if (!was_opened)
    return "nothing was checked, as the command opened no device. It must use TT-NN or TT-Metalium "
           "0.72 or later.";
  if (launches == 0) return "nothing was checked, as the command launched no kernel";
  if (!unchecked.empty())
    return fmt::format("{} could not be checked", counted(std::ssize(unchecked), "kernel file"));
  return "";
}

std::string metal_text(const MetalReport& report) {
  std::string text;
  for (const MetalEntry& warning :
       std::span(report.warnings).first(std::min(report.warnings.size(), kMetalWarningsShown)))
    text += entry_heading("warning", warning) + indented(entry_text(warning), "  ");
  if (report.warnings.size() > kMetalWarningsShown)
    text += fmt::format("... and {} more warnings, which --json has\n",
                        report.warnings.size() - kMetalWarningsShown);
  for (const auto& [source, reason] : report.unchecked)
    text += fmt::format("unchecked {}\n{}", source, indented(reason + "\n", "  "));
  for (const MetalEntry& entry : report.known) text += entry_heading("KNOWN", entry);
  for (const MetalEntry& entry : report.findings)
    text += entry_heading("FAIL", entry) + indented(entry_text(entry), "  ");
  if (report.launches == 0) return text;
  text += fmt::format("{} {} on {} ran {}.\n", grouped(report.launches),
                      report.launches == 1 ? "launch" : "launches", report.arch,
                      kernel_coverage_text(report.coverage));
  return text + fmt::format("{}, with --seed {}. The command exited with {}.\n",
                            report.findings.empty()
                                ? "No finding of the sanitizer"
                                : counted(std::ssize(report.findings), "finding"),
                            report.seed, report.command_status);
}

Json metal_json(const MetalReport& report) {
  Json kernels = Json::array();
  for (const auto& [source, lines] : report.coverage) kernels.push_back(source);
  Json unchecked = Json::array();
  for (const auto& [source, reason] : report.unchecked)
    unchecked.push_back({{"source", source}, {"reason", reason}});
  Json json{{"launches", report.launches},
            {"kernels", kernels},
            {"unchecked", unchecked},
            {"findings", entries_json(report.findings)},
            {"warnings", entries_json(report.warnings)},
            {"known", entries_json(report.known)},
            {"command_status", report.command_status},
            {"seed", report.seed},
            {"kernel_lines", kernel_coverage_json(report.coverage)}};
  if (const std::string why = report.shortcoming(); !why.empty()) json["error"] = why;
  return json;
}

std::vector<JunitCase> metal_junit(const MetalReport& report) {
  using enum JunitCase::Outcome;
  std::vector<JunitCase> cases;
  std::set<std::string> not_clean;
  for (const MetalEntry& entry : report.findings) {
    const Finding& finding = entry.finding;
    cases.push_back({finding.source, failure, std::string(name_of(finding.kind)), finding.message,
                     entry_text(entry)});
    not_clean.insert(finding.source.substr(0, finding.source.rfind(':')));
  }
  for (const MetalEntry& entry : report.known) {
    cases.push_back(
        {entry.finding.source, skipped, "known", entry.finding.message, entry_text(entry)});
    not_clean.insert(entry.finding.source.substr(0, entry.finding.source.rfind(':')));
  }
  for (const auto& [source, reason] : report.unchecked) {
    cases.push_back({source, error, "unchecked", reason, reason});
    not_clean.insert(source);
  }
  for (const auto& [source, lines] : report.coverage) {
    if (!not_clean.contains(source)) cases.push_back({source});
  }
  if (report.command_status != 0) {
    cases.push_back({"the command", report.command_is_excused() ? skipped : failure, "command",
                     fmt::format("it exited with {}", report.command_status)});
  }
  if (report.unchecked.empty() && !report.shortcoming().empty())
    cases.push_back(setup_error_case(report.shortcoming()));
  return cases;
}

}  // namespace tilecheck
