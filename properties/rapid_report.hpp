#pragma once

#include <rapidcheck.h>

#include <optional>
#include <sstream>

namespace tilecheck {

/// `rc::check` takes its seed from the environment and prints, which a campaign cannot use.
template <class Testable>
std::optional<std::string> failure_report(Testable testable, uint64_t seed, int count) {
  const rc::detail::TestResult result =
      rc::detail::checkTestable(std::move(testable), rc::detail::TestMetadata{},
                                rc::detail::TestParams{.seed = seed, .maxSuccess = count});
  if (result.is<rc::detail::SuccessResult>()) return std::nullopt;
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  return report.str();
}

}  // namespace tilecheck
