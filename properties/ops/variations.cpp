#include "properties/ops/variations.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/steering.hpp"

namespace tilecheck {
namespace {

/// New kernels find other bugs than new shapes do, and get the rest of the time.
constexpr double kCheapShare = 0.35;
constexpr size_t kCallsKeptForEachOp = 64;
/// A larger variation is tried as much less often as it takes longer.
constexpr double kQuickElements = 1 << 16;
/// About what a try takes. Its op is charged far more, so that one with no cheap change gives way.
constexpr double kSecondsOfATry = 0.00005;
constexpr double kSecondsChargedToItsOp = 0.002;
/// A refusal is quick, so an op would otherwise fill its time with them.
constexpr double kSecondsChargedForARefusal = 0.25;
/// One hang must not use up the cheap variations' time for long.
constexpr double kMostSecondsCharged = 3;

}  // namespace

bool Variations::are_due() const {
  const std::scoped_lock lock(mutex_);
  return !stock_.empty() && cheap_seconds_ < kCheapShare * (cheap_seconds_ + other_seconds_);
}

std::optional<Case> Variations::pick_source(Choices& choices, bool cheap) {
  const std::scoped_lock lock(mutex_);
  if (stock_.empty()) return std::nullopt;
  auto chosen = std::next(stock_.begin(), choices.between(0, std::ssize(stock_) - 1));
  if (cheap) {
    chosen = std::ranges::min_element(
        stock_, {}, [](const auto& entry) { return entry.second.seconds / share_of(entry.first); });
    chosen->second.seconds += kSecondsChargedToItsOp;
    cheap_seconds_ += kSecondsOfATry;
  }
  const Stock& stock = chosen->second;
  return choices.pick(stock.cheap.empty() || choices.percent(50) ? stock.costly : stock.cheap);
}

void Variations::draw(Choices& choices, Trial& trial) {
  const bool cheap = trial.is_cheap;
  std::optional<Case> source = pick_source(choices, cheap);
  std::optional<Case> varied = source ? vary_call(choices, scope_, *source) : std::nullopt;
  if (!source || !varied) return;
  const double chance = costs_.chance_of_compiling(*source, *varied);
  // One compile costs as much as a hundred runs.
  double worth = cheap ? std::pow(1 - chance, 16) : chance;
  // With no chance at all, the very call has run before, and only its data is new.
  if (cheap && chance == 0) worth = 0.03;
  const auto elements =
      static_cast<double>(workload_of(varied->ops(), varied->plan()).stored_elements);
  if (cheap && elements > kQuickElements) worth *= kQuickElements / elements;
  if (static_cast<double>(choices.word()) >= 0x1p64 * worth) return;
  if (scope_.max_steps > 1 && choices.percent(20)) varied = one_after_the_other(*source, *varied);
  trial.source = std::move(source);
  trial.test_case = std::move(*varied);
}

void Variations::keep(Case call, bool is_cheap) {
  Stock& stock = stock_[call.ops().steps.back().op];
  std::vector<Case>& calls = is_cheap ? stock.cheap : stock.costly;
  if (calls.size() < kCallsKeptForEachOp) return calls.push_back(std::move(call));
  calls[scramble(++calls_kept_) % calls.size()] = std::move(call);
}

void Variations::learn(const Trial& trial, double seconds) {
  const Case& test_case = trial.test_case;
  const std::optional<Case>& source = trial.source;
  const Verdict& verdict = trial.verdict;
  const bool is_cheap = trial.is_cheap;
  const std::vector<Step>& steps = test_case.ops().steps;
  if (source) costs_.learn(*source, test_case, verdict);
  const std::scoped_lock lock(mutex_);
  if (is_cheap) seconds = std::min(seconds, kMostSecondsCharged);
  if (is_cheap && verdict.refusal) seconds = std::max(seconds, kSecondsChargedForARefusal);
  (is_cheap ? cheap_seconds_ : other_seconds_) += seconds;
  if (is_cheap) stock_[steps.back().op].seconds += seconds;
  for (const auto& [step, doubt, is_sanitized] : verdict.calls) {
    const bool is_blamed = verdict.finding && step >= verdict.finding->step.value_or(0);
    const bool is_repeated = source && step + 1 < steps.size();
    const bool makes_an_input =
        signature_of(steps.back().op).declaration && !signature_of(steps[step].op).declaration;
    if (is_blamed || is_repeated || makes_an_input || steps[step].into) continue;
    if (std::optional<Case> call = isolated_call(test_case, step)) keep(std::move(*call), is_cheap);
  }
}

}  // namespace tilecheck
