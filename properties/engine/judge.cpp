#include "properties/engine/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/engine/world.hpp"

namespace tilecheck {
namespace {

Verdict judge_after_history(const Case& test_case, Backend& backend, const JudgeOptions& options) {
  if (!test_case.history.empty()) backend.start_afresh();
  for (size_t index = 0; index < test_case.history.size(); ++index) {
    const Case& earlier = test_case.history[index];
    const Verdict verdict = world_of(earlier).judge(earlier, backend, {});
    // The case would then run in a new process, and a pass would say nothing.
    if (verdict.finding && ends_the_process(*verdict.finding)) {
      return {.refusal = Refusal{.reason = fmt::format("history[{}] ended the backend: {}", index,
                                                       verdict.finding->message),
                                 .setup_error = true}};
    }
  }
  return world_of(test_case).judge(test_case, backend, options);
}

}  // namespace

std::string_view Verdict::word() const {
  if (finding) return "fail";
  if (!refusal) return "pass";
  return refusal->setup_error ? "error" : "refused";
}

bool Verdict::proves_a_fix() const {
  return !finding && !refusal &&
         std::ranges::all_of(calls, [](const CallOutcome& call) { return call.doubt.empty(); });
}

Verdict judge(const Case& test_case, Backend& backend, const JudgeOptions& options) {
  // The simulator keeps nothing from one run to the next.
  if (!backend.capabilities().external)
    return world_of(test_case).judge(test_case, backend, options);
  for (int64_t runs = 1;; ++runs) {
    Verdict verdict = judge_after_history(test_case, backend, options);
    if (verdict.finding && runs > 1) verdict.finding->intermittent = {1, runs};
    if (verdict.finding || verdict.refusal || runs == test_case.repeat) return verdict;
  }
}

std::optional<Refusal> refusal_over(std::initializer_list<RunLimit> limits) {
  for (const auto& [what, amount, most] : limits) {
    if (amount > most)
      return Refusal{std::nullopt, fmt::format("a run is limited to {} {}, and this one has {}",
                                               most, what, amount)};
  }
  return std::nullopt;
}

}  // namespace tilecheck
