#include "report/bug_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/terminal.hpp"
#include "report/findings.hpp"

namespace tilecheck {
namespace {

/// Nothing in an indented block is taken for Markdown.
std::string as_code(std::string_view text) { return indented(printable(text), "    "); }

std::string_view expectation_of(FindingKind kind) {
  using enum FindingKind;
  switch (kind) {
    case wrong_value:
    case wrong_shape: return "The result matches PyTorch's, within the bounds that the test gives.";
    case wrong_golden: return "The op's golden function gives what the op and PyTorch give.";
    case wrong_placement: return "The result is in the memory and the layout that were asked for.";
    case size_mismatch: return "The tensor takes the pages and bytes that its spec implies.";
    case clobbered: return "The call leaves every other tensor as it was.";
    case unstable: return "The same call gives the same result again.";
    case crash:
    case hang:
    case build_failure:
    case device_error: return "The call gives its result, or raises an error that says why not.";
    default: return "The kernels keep to their own buffers, and order their accesses to them.";
  }
}

std::string versions_of(const Capabilities& backend) {
  std::string text = fmt::format("{} {}\n", backend.library(),
                                 backend.version.empty() ? "of no known version" : backend.version);
  if (const auto& device = backend.device) {
    text += name_of(device->arch);
    if (device->grid)
      text += fmt::format(" with {}x{} worker cores", device->grid->x, device->grid->y);
    text += "\n";
  }
  for (const std::string& line : backend.setup) text += line + "\n";
  return text + "found with tilecheck " TILECHECK_VERSION;
}

}  // namespace

std::string bug_report(const Failure& failure, const Trigger& trigger, const Capabilities& backend,
                       const std::string& pytest) {
  const auto& [test_case, finding] = failure;
  std::string title(name_of(finding.kind));
  std::ranges::replace(title, '_', ' ');
  if (finding.step)
    title = fmt::format("`{}`: {}", name_of(test_case.ops().steps.at(*finding.step).op), title);
  const std::string conditions = conditions_text(failure);
  const std::string traits = to_text(trigger);
  return fmt::format(
      "# {}\n\n## Versions\n\n{}\n## Expected\n\n{}\n\n## Observed\n\n{}\n## Trigger\n\n{}\n"
      "## To reproduce\n\nSave this as `test_bug.py`, and run `pytest -s test_bug.py`.{}\n\n{}",
      title, as_code(versions_of(backend)), expectation_of(finding.kind),
      as_code(step_prefix(finding, test_case) + finding.message + "\n" + conditions),
      traits.empty()
          ? "No single change to the call was seen to matter.\n"
          : "One thing was changed at a time, to see what matters:\n\n" + as_code(traits),
      backend.name == "metal"
          ? " It was found with no card, under `tilecheck metal -- pytest test_bug.py`."
          : "",
      as_code(pytest));
}

}  // namespace tilecheck
