#include "report/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/terminal.hpp"
#include "properties/ops/oracles.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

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

std::string trigger_line(const Trigger& trigger, std::string_view indent) {
  const std::string text = to_text(trigger);
  return text.empty() ? "" : fmt::format("{}trigger: {}\n", indent, text);
}

std::string step_prefix(const Finding& finding, const Case& test_case) {
  if (!finding.step) return "";
  return fmt::format("step {} ({}): ", *finding.step,
                     name_of(test_case.ops().steps.at(*finding.step).op));
}

std::string finding_text(const Finding& finding, const Case& test_case) {
  const std::string conditions = conditions_text({test_case, finding});
  return indented(step_prefix(finding, test_case) + printable(shortened(finding.message)) +
                      (conditions.empty() ? "" : "\n" + conditions),
                  "  ");
}

Json verdict_line(const std::string& file, std::string_view word) {
  return {{"file", file},
          {"verdict", word},
          {"findings", Json::array()},
          {"warnings", Json::array()},
          {"steps", Json::array()}};
}

Json verdict_json(const std::string& file, const Case& test_case, const Verdict& verdict) {
  Json line = verdict_line(file, verdict.word());
  if (verdict.refusal) line["reason"] = verdict.refusal->reason;
  presenter_of(test_case).add_verdict(line, test_case, verdict);
  return line;
}

JunitCase verdict_junit(const std::string& file, const Case& test_case, const Verdict& verdict,
                        bool strict) {
  using enum JunitCase::Outcome;
  if (verdict.proves_a_fix()) return {file};
  const std::string text = presenter_of(test_case).verdict_text(file, test_case, verdict, true);
  if (const auto& finding = verdict.finding)
    return {file, failure, std::string(name_of(finding->kind)), finding->message, text};
  if (!verdict.refusal)
    return {file, strict ? failure : skipped, "unjudged",
            unjudged_warnings(test_case.ops(), verdict)[0].message, text};
  if (verdict.refusal->setup_error)
    return {file, error, "setup_error", verdict.refusal->reason, text};
  return {file, strict ? failure : skipped, "refused", verdict.refusal->reason, text};
}

}  // namespace tilecheck
