#include "cli/findings.hpp"

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "case/case_file.hpp"
#include "cli/nki_source.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

constexpr size_t kStepsShown = 12;
constexpr size_t kMessageLinesShown = 12;

/// A deadlock lists every kernel, which is more than a terminal wants.
std::string shortened(const std::string& message) {
  size_t end = 0;
  for (size_t line = 0; line < kMessageLinesShown && end != std::string::npos; ++line)
    end = message.find('\n', end + 1);
  if (end == std::string::npos) return message;
  return fmt::format("{}\n... and {} more lines, which --json has", message.substr(0, end),
                     std::ranges::count(message.substr(end), '\n'));
}

}  // namespace

JsonObject finding_json(const Finding& finding) {
  JsonObject object;
  object.add("kind", name_of(finding.kind))
      .add("signature", finding.signature())
      .add("message", finding.message);
  if (finding.step) object.add("step", *finding.step);
  if (finding.line) object.add("line", *finding.line);
  if (finding.address) object.add("address", *finding.address);
  for (const auto& [key, text] : {std::pair{"core", &finding.core},
                                  {"kernel", &finding.kernel},
                                  {"buffer", &finding.buffer},
                                  {"source", &finding.source}}) {
    if (!text->empty()) object.add(key, *text);
  }
  return object;
}

JsonObject needs_json(const Needs& needs) {
  JsonObject object;
  for (const auto& [trait, values] : needs) {
    std::vector<std::string> quoted;
    for (const std::string& value : values) quoted.push_back(json_string(value));
    object.add_raw(trait, fmt::format("[{}]", fmt::join(quoted, ", ")));
  }
  return object;
}

std::string one_line_json(const Case& test_case) {
  std::string text = to_json(test_case);
  std::erase(text, '\n');
  return text;
}

std::string trigger_line(const Trigger& trigger, std::string_view indent) {
  const std::string text = to_text(trigger);
  return text.empty() ? "" : fmt::format("{}trigger: {}\n", indent, text);
}

std::string finding_text(const Finding& finding, const Case& test_case) {
  const std::string step = finding.step ? fmt::format("step {} ({}): ", *finding.step,
                                                      name_of(test_case.steps.at(*finding.step).op))
                                        : "";
  return indented(step + shortened(finding.message), "  ");
}

FindingLog::FindingLog(const Arguments& arguments)
    : arguments_(arguments), folder_(arguments.out.empty() ? kDefaultOut : arguments.out) {
  std::error_code ignored;
  std::filesystem::path existing = std::filesystem::absolute(folder_);
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!std::filesystem::is_directory(existing, ignored))
    throw InvalidInput("--out", existing.string() + " is not a folder");
}

std::string FindingLog::save(const Finding& finding, std::string_view bytes) const {
  std::string name = finding.signature();
  std::ranges::replace(name, ':', '-');
  return write_under_free_name(std::filesystem::path(folder_) / file_name_for(name), ".json",
                               bytes);
}

void FindingLog::add(Failure failure, const std::string& origin, const Trigger& trigger,
                     const std::string& label) {
  failure.test_case.note = fmt::format("{}, {}", failure.finding.signature(), origin);
  const bool has_case = !failure.test_case.steps.empty() || failure.test_case.kernel;
  record(failure.finding, failure.test_case,
         has_case ? save(failure.finding, to_json(failure.test_case)) : "", origin, trigger,
         label.empty() ? failure.finding.signature() : label);
}

void FindingLog::add_raw(const Finding& finding, std::string_view bytes,
                         const std::string& origin) {
  record(finding, {}, save(finding, bytes), origin, {}, finding.signature());
}

void FindingLog::record(const Finding& finding, const Case& test_case, const std::string& file,
                        const std::string& origin, const Trigger& trigger,
                        const std::string& label) {
  JsonObject& entry = json_.emplace_back(finding_json(finding));
  entry.add("file", file)
      .add("trigger", to_text(trigger))
      .add("needs", needs_json(trigger.for_grouping()));
  if (!test_case.steps.empty() || test_case.kernel) entry.add_raw("case", one_line_json(test_case));
  saved_[label] = {file, trigger};
  if (arguments_.json) return;
  fmt::print("FAIL {}, {}\n{}", label, origin, finding_text(finding, test_case));
  if (!test_case.steps.empty() && test_case.steps.size() <= kStepsShown) {
    fmt::print("  shrunk to{}:\n",
               test_case.device == DeviceConfig{} ? "" : " (on " + to_json(test_case.device) + ")");
    for (const Step& step : test_case.steps) fmt::print("    {}\n", to_json(step));
  }
  if (test_case.kernel)
    fmt::print("  shrunk to:\n{}", indented(nki_function(*test_case.kernel), "    "));
  fmt::print("{}\n", advice(label, "  "));
  std::fflush(stdout);
}

std::string FindingLog::advice(const std::string& label, std::string_view indent) const {
  const auto& [file, trigger] = saved_.at(label);
  if (file.empty()) return "";
  return trigger_line(trigger, indent) +
         fmt::format("{}replay: {}\n", indent, replay_command(arguments_, file));
}

double cpu_seconds() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      total += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  }
  return total;
}

}  // namespace tilecheck::cli
