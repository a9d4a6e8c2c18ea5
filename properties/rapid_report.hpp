#pragma once

#include <rapidcheck.h>

#include <mutex>
#include <optional>
#include <sstream>

namespace tilecheck {

struct Silent : rc::detail::TestListener {
  void onTestCaseFinished(const rc::detail::CaseDescription& /*description*/) override {}
  void onShrinkTried(const rc::detail::CaseDescription& /*shrink*/, bool /*accepted*/) override {}
  void onTestFinished(const rc::detail::TestMetadata& /*metadata*/,
                      const rc::detail::TestResult& /*result*/) override {}
};

/// RapidCheck keeps the running property's state in globals, so threads must take turns.
inline std::mutex rapidcheck_turn;

/// `rc::check` takes its seed from the environment and prints, which a campaign cannot use.
template <class Testable>
std::optional<std::string> failure_report(Testable testable, uint64_t seed, int count) {
  const std::scoped_lock lock(rapidcheck_turn);
  Silent listener;
  const rc::detail::TestResult result =
      rc::detail::checkProperty(rc::detail::toProperty(std::move(testable)), {},
                                {.seed = seed, .maxSuccess = count}, listener, {});
  if (result.is<rc::detail::SuccessResult>()) return std::nullopt;
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  return report.str();
}

}  // namespace tilecheck
