#include "cli/output/findings.hpp"

#include <algorithm>

#include "case/case_file.hpp"
#include "cli/output/table.hpp"
#include "cli/output/terminal.hpp"

namespace tilecheck::cli {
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

JsonObject finding_json(const Finding& finding) {
  JsonObject object;
  object.add("kind", name_of(finding.kind))
      .add("signature", finding.signature())
      .add("message", finding.message);
  if (finding.step) object.add("step", *finding.step);
  if (finding.line) object.add("line", *finding.line);
  if (finding.address) object.add("address", *finding.address);
  if (const auto& rate = finding.intermittent)
    object.add("intermittent", Ints{rate->failures, rate->runs});
  if (finding.lost_device) object.add("lost_device", true);
  for (const auto& [key, text] : {std::pair{"core", &finding.core},
                                  {"kernel", &finding.kernel},
                                  {"buffer", &finding.buffer},
                                  {"source", &finding.source}}) {
    if (!text->empty()) object.add(key, *text);
  }
  return object;
}

JsonObject failure_json(const Failure& failure) {
  JsonObject object = finding_json(failure.finding);
  const std::string conditions = conditions_text(failure);
  return conditions.empty() ? object : object.add("conditions", conditions);
}

JsonObject needs_json(const Needs& needs) {
  JsonObject object;
  for (const auto& [trait, values] : needs) object.add_texts(trait, values);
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

std::string conditions_text(const Failure& failure) {
  const auto& [test_case, finding] = failure;
  if (finding.lost_device)
    return "the backend could not start again after it, so only `replay` runs it again";
  if (const auto& rate = finding.intermittent)
    return fmt::format("intermittent: it failed in {} of {} runs", rate->failures, rate->runs);
  if (test_case.history.empty()) return "";
  return fmt::format("it failed after {} in the same process, and passed alone",
                     counted(std::ssize(test_case.history), "earlier case"));
}

std::string step_prefix(const Finding& finding, const Case& test_case) {
  if (!finding.step) return "";
  return fmt::format("step {} ({}): ", *finding.step,
                     name_of(test_case.steps.at(*finding.step).op));
}

std::string finding_text(const Finding& finding, const Case& test_case) {
  const std::string conditions = conditions_text({test_case, finding});
  return indented(step_prefix(finding, test_case) + printable(shortened(finding.message)) +
                      (conditions.empty() ? "" : "\n" + conditions),
                  "  ");
}

}  // namespace tilecheck::cli
