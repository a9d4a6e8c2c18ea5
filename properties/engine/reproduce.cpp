#include "properties/engine/reproduce.hpp"

#include <algorithm>
#include <chrono>

#include "case/limits.hpp"
#include "case/whole_units.hpp"

namespace tilecheck {
namespace {

constexpr int kRunsToBeSteady = 12;
constexpr int kFreshRunsToBeSteady = 5;
constexpr int kRunsToMeasure = 100;
/// A saved case is repeated until so many failures are to be expected. If its true rate is half of
/// the measured one, it then passes by chance once in a thousand replays.
constexpr int64_t kFailuresExpected = 14;

class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  bool has_passed() const {
    return std::chrono::steady_clock::now() - start_ > std::chrono::duration<double>(seconds_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
};

}  // namespace

std::optional<Finding> Reproducer::attempt(const Failure& failure, bool afresh) {
  if (afresh) backend_.start_afresh();
  return judge(failure.test_case, backend_).finding;
}

bool Reproducer::always(const Failure& failure, bool fails, int runs, bool afresh) {
  const Deadline deadline(std::max(seconds_ / 15, 2.0));
  for (int run = 0; run < runs && !deadline.has_passed(); ++run) {
    if (attempt(failure, afresh).has_value() != fails) return false;
  }
  return true;
}

std::optional<Failure> Reproducer::shown_afresh(const Failure& failure) {
  const std::optional<Finding> finding = attempt(failure, true);
  return finding ? std::optional(Failure{failure.test_case, *finding}) : std::nullopt;
}

std::optional<Failure> Reproducer::shown_steadily(Failure failure) {
  failure.test_case.repeat = 1;
  std::optional<Failure> shown = shown_afresh(failure);
  // Each hang takes the whole timeout, so two must do.
  if (!shown || shown->finding.lost_device || shown->finding.kind == FindingKind::hang)
    return shown;
  // What the first run leaves behind can hide the failure from the next.
  const bool is_steady = always(*shown, true, kRunsToBeSteady, false) ||
                         always(*shown, true, kFreshRunsToBeSteady, true);
  return is_steady ? shown : std::nullopt;
}

std::optional<Failure> Reproducer::with_history(Failure failure, const History& earlier) {
  const Deadline deadline(4 * std::max(seconds_, 15.0));
  const Failure alone = failure;
  std::vector<Case>& history = failure.test_case.history;
  for (size_t length = 1; history.size() < earlier.size() && !deadline.has_passed(); length *= 4) {
    history.assign(earlier.end() - static_cast<ptrdiff_t>(std::min(length, earlier.size())),
                   earlier.end());
    std::optional<Failure> shown = shown_afresh(failure);
    if (!shown) continue;
    const bool is_the_cause = always(*shown, true, kFreshRunsToBeSteady, true) &&
                              always(alone, false, kFreshRunsToBeSteady, true);
    return is_the_cause ? shown : std::nullopt;
  }
  return std::nullopt;
}

Failure Reproducer::explained(const Failure& failure, const History& earlier) {
  std::optional<Failure> found;
  if (failure.test_case.history.empty()) found = with_history(failure, earlier);
  return found ? std::move(*found) : measured(failure);
}

Failure Reproducer::measured(Failure failure) {
  const Deadline deadline(std::max(seconds_ / 2, 5.0));
  failure.test_case.repeat = 1;
  // It has been seen once, and has passed since.
  FailureRate rate{1, 2};
  for (; rate.runs < kRunsToMeasure && !deadline.has_passed(); ++rate.runs)
    rate.failures += attempt(failure, false) ? 1 : 0;
  failure.finding.intermittent = rate;
  failure.test_case.repeat =
      std::min(ceil_div(kFailuresExpected * rate.runs, rate.failures), limits::kRepeat);
  return failure;
}

Failure Reproducer::shrunk(const Failure& failure, Attempts& attempts) {
  const std::optional<FailureRate>& rate = failure.finding.intermittent;
  // What was seen only once can guide no search.
  if (failure.finding.lost_device || (rate && rate->failures == 1)) return failure;
  Attempts afresh(backend_, guide_, true);
  // After a crash or a hang the process is new anyway.
  const bool needs_a_new_process =
      !rate && !ends_the_process(failure.finding) && !attempt(failure, false);
  Failure small = shrink(failure, needs_a_new_process ? afresh : attempts, seconds_);
  if (small.test_case == failure.test_case) return failure;
  if (rate) return measured(std::move(small));
  const auto confirmed = [&](const Failure& candidate) {
    std::optional<Failure> shown = shown_steadily(candidate);
    if (shown && shown->finding.signature() != failure.finding.signature()) shown.reset();
    return shown;
  };
  if (auto shown = confirmed(small)) return *shown;
  // The simplest data may be what fresh memory holds too. The small case then misses an output that
  // is never written, though it failed in a process that had run others.
  if (auto shown =
          confirmed({world_of(small.test_case).with_random_data(small.test_case), small.finding}))
    return *shown;
  // The search came to lean on what its own attempts left behind, or on luck.
  small = shrink(failure, afresh, seconds_);
  if (auto shown = confirmed(small)) return *shown;
  return measured(std::move(small));
}

Failure looked_at_closer(const Failure& seen, Backend& backend, double seconds) {
  const auto& [test_case, finding] = seen;
  const History earlier = test_case.history.empty() ? backend.history() : History{};
  if (finding.lost_device || (earlier.empty() && test_case.repeat == 1)) return seen;
  Guide guide;
  Reproducer reproducer(backend, guide, seconds);
  std::optional<Failure> known;
  if (test_case.repeat == 1) known = reproducer.shown_afresh(seen);
  if (test_case.repeat > 1 && !finding.intermittent) known = reproducer.shown_steadily(seen);
  return known ? *known : reproducer.explained(seen, earlier);
}

std::pair<Failure, Trigger> shrunk_with_trigger(Failure failure, Backend& backend, double seconds) {
  const std::unique_ptr<Guide> guide = make_guide({.backend = backend.capabilities()});
  Attempts attempts(backend, *guide);
  if (backend.capabilities().external) {
    Reproducer reproducer(backend, *guide, seconds);
    const std::optional<Failure> steady =
        failure.finding.intermittent ? std::nullopt : reproducer.shown_steadily(failure);
    failure = reproducer.shrunk(steady ? *steady : reproducer.measured(failure), attempts);
  } else {
    failure = shrink(failure, attempts, seconds);
  }
  return {failure, find_trigger(failure, attempts, seconds)};
}

}  // namespace tilecheck
