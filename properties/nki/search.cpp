#include "properties/nki/search.hpp"

#include <algorithm>
#include <chrono>

#include "properties/engine/shrink.hpp"

namespace tilecheck {
namespace {

constexpr JudgeOptions kOneTiming{.twins = {}};
constexpr int64_t kMostPassedOverInARow = 2000;
constexpr int64_t kMostSeeds = 1000;

class CallSearcher {
 public:
  CallSearcher(std::shared_ptr<const CallPattern> pattern, Backend& backend,
               const CallSearchPlan& plan)
      : pattern_(std::move(pattern)), backend_(backend), plan_(plan) {}

  CallSearch run() && {
    for (uint64_t draw = 0; goes_on(); ++draw) {
      Choices choices(random_word(plan_.seed, draw));
      ++passed_over_in_a_row_;
      std::optional<DrawnCall> drawn = draw_call(choices, pattern_, start_for(choices, draw));
      if (!drawn) {
        pass_over("", true, "a range or a tensor is empty");
        continue;
      }
      draw_values(choices, draw == 0 ? ValueStyle::as_given : draw_style(choices), *drawn);
      try_call(*drawn, draw == 0 ? plan_.seed : choices.between(0, kMostSeeds - 1));
    }
    search_.seconds = elapsed();
    if (search_.verdict.finding) shrink_failure();
    return std::move(search_);
  }

 private:
  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  bool goes_on() const {
    // With no variable, what stops one call stops them all.
    const int64_t patience = pattern_->variables.empty() ? 1 : kMostPassedOverInARow;
    return !search_.verdict.finding && search_.cases < plan_.cases &&
           passed_over_in_a_row_ < patience &&
           (elapsed() < plan_.seconds || (search_.cases == 0 && search_.passed_over.empty())) &&
           (!plan_.progress || plan_.progress(search_, elapsed()));
  }

  /// Where the kernel turns down most draws, a small change to one that it took is the better bet.
  const DrawnCall* start_for(Choices& choices, uint64_t draws) const {
    const bool is_choosy = std::cmp_greater(draws, 2 * search_.cases);
    if (taken_.empty() || !is_choosy || choices.percent(25)) return nullptr;
    return &taken_[choices.between(0, std::ssize(taken_) - 1)];
  }

  /// Without a reference, values say little beyond the ranges of activations.
  ValueStyle draw_style(Choices& choices) const {
    using enum ValueStyle;
    if (pattern_->call.reference.empty()) return as_given;
    return choices.one_of(
        {as_given, as_given, as_given, ordinary, ordinary, extreme, whole, sparse});
  }

  void pass_over(const std::string& place, bool is_rejected, const std::string& reason) {
    ++search_.passed_over.try_emplace(place, PassedOver{0, is_rejected, reason})
          .first->second.count;
  }

  void try_call(const DrawnCall& drawn, uint64_t seed) {
    const Case test_case = case_of(drawn, seed);
    Verdict verdict;
    try {
      verdict = judge_call(test_case.loops(), backend_, kOneTiming);
    } catch (const TraceStopped& stop) {
      using enum TraceStopped::Cause;
      if (stop.cause == invalid || stop.source.empty()) throw;
      if (stop.cause != broken) return pass_over(stop.source, stop.cause == rejected, stop.what());
      verdict = verdict_on(stop);
    }
    if (verdict.refusal) return pass_over("size", false, verdict.refusal->reason);
    passed_over_in_a_row_ = 0;
    taken_.push_back(drawn);
    for (const auto& [name, number] : drawn.numbers)
      search_.reached[name].insert(static_cast<int64_t>(number));
    search_.unjudged += is_unjudged(verdict) ? 1 : 0;
    for (const Finding& warning : verdict.kernel->warnings) {
      if (warning.kind != FindingKind::unjudged &&
          seen_warnings_.emplace(warning.signature(), warning.source).second)
        search_.warnings.push_back(warning);
    }
    if (search_.cases++ > 0 && !verdict.finding) return;
    search_.test_case = verdict.finding ? test_case : as_traced(test_case, verdict);
    search_.verdict = std::move(verdict);
  }

  void shrink_failure() {
    search_.unshrunk = search_.test_case;
    const Case smallest =
        shrink({search_.test_case, *search_.verdict.finding}, backend_, plan_.shrink_seconds)
            .test_case;
    // A kernel that keeps state of its own may not fail again.
    if (Verdict verdict = judge(smallest, backend_); verdict.finding) {
      search_.test_case = smallest;
      search_.verdict = std::move(verdict);
    }
    search_.test_case = as_traced(search_.test_case, search_.verdict);
  }

  std::shared_ptr<const CallPattern> pattern_;
  Backend& backend_;
  const CallSearchPlan& plan_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  CallSearch search_;
  std::vector<DrawnCall> taken_;
  std::set<std::pair<std::string, std::string>> seen_warnings_;
  int64_t passed_over_in_a_row_ = 0;
};

bool is_small(const Case& traced) {
  const KernelWorkload work = workload_of(traced.loops().kernel);
  return work.accessed_elements + work.products / 32 + 2000 * work.instances < 20'000'000;
}

}  // namespace

CallSearch search_calls(const std::shared_ptr<const CallPattern>& pattern, Backend& backend,
                        const CallSearchPlan& plan) {
  return CallSearcher(pattern, backend, plan).run();
}

CallSearch check_call(const std::shared_ptr<const CallPattern>& pattern, Backend& backend,
                      uint64_t seed, bool only_as_given) {
  const DrawnCall given = settled({pattern}).value();
  const Case test_case = case_of(given, seed);
  const Verdict verdict = judge_call(test_case.loops(), backend, {});
  CallSearch search{.test_case = as_traced(test_case, verdict), .verdict = verdict, .cases = 1};
  if (only_as_given || verdict.word() != "pass" || pattern->call.reference.empty() ||
      !is_small(search.test_case))
    return search;
  Choices choices(seed);
  for (const ValueStyle style : {ValueStyle::whole, ValueStyle::sparse, ValueStyle::extreme}) {
    DrawnCall drawn = given;
    draw_values(choices, style, drawn);
    if (drawn.values == given.values) continue;
    const Case other = case_of(drawn, seed);
    Verdict further;
    try {
      further = judge_call(other.loops(), backend, kOneTiming);
    } catch (const TraceStopped&) {
      continue;
    }
    ++search.cases;
    // Nobody asked for these values, so they count only where they show a wrong result.
    if (!further.finding || further.finding->detail != "reference") continue;
    search.test_case = as_traced(other, further);
    search.verdict = std::move(further);
    break;
  }
  return search;
}

}  // namespace tilecheck
