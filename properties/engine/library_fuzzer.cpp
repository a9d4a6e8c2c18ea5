#include "properties/engine/corpus_guide.hpp"
#include "properties/engine/op_yields.hpp"
#include "properties/engine/shortlist.hpp"

namespace tilecheck {
namespace {

/// Round trips and queues bring few new kernels.
constexpr int64_t kPercentWithFewKernels = 15;
constexpr int64_t kFreshPercent = 40;
/// A compile takes as long as a hundred draws. Without previews, the most novel of these gets it.
constexpr int kCandidatesForACompile = 4;

// What counts as news, against a piece of the backend's own coverage.
constexpr double kWorthOfAPair = 0.002;
constexpr double kWorthOfACompile = 1;
/// A draw that comes to nothing is charged so much, or its op would be asked for ever.
constexpr double kSecondsOfADraw = 0.01;

class LibraryFuzzer : public CorpusGuide {
 public:
  using CorpusGuide::CorpusGuide;

  bool supplies(Trial& trial) override {
    return take_previewed(trial) || CorpusGuide::supplies(trial);
  }

  void learn(Trial& trial, double seconds) override {
    trial.is_preview ? learn_from_preview(trial, seconds) : CorpusGuide::learn(trial, seconds);
  }

 private:
  void choose(Choices& choices, Trial& trial) override {
    if (trial.property == "values" || trial.property == "cache") {
      choose_a_call(choices, trial);
    } else if (!scope_.backend.compiles || choices.percent(kPercentWithFewKernels)) {
      draw(choices, scope_, trial);
      trial.is_preview = scope_.backend.previews;
    }
  }

  void hear(const Trial& trial, const Corpus::News& news, double seconds) override {
    shortlist_.charge(trial, seconds);
    shortlist_.learn(trial, news.coverage);
    // Where there are previews, it is they that an op's promise is for.
    if (!trial.op || (scope_.backend.previews && !trial.is_cheap)) return;
    const Verdict& verdict = trial.verdict;
    const bool has_new_kernel = !verdict.finding && !verdict.refusal &&
                                std::ranges::any_of(verdict.steps, [](const StepReport& step) {
                                  return step.compile_seconds > 0;
                                });
    yields_.learn(*trial.op,
                  static_cast<double>(news.coverage) +
                      kWorthOfAPair * static_cast<double>(news.pairs) +
                      (has_new_kernel ? kWorthOfACompile : 0),
                  seconds + kSecondsOfADraw);
  }

  void pass_over(const Trial& trial) override {
    const std::scoped_lock lock(mutex_);
    if (trial.op) yields_.learn(*trial.op, 0, kSecondsOfADraw);
  }

  bool take_previewed(Trial& trial) {
    if (!scope_.backend.previews) return false;
    const std::scoped_lock lock(mutex_);
    std::optional<Trial> due = shortlist_.take_due();
    if (due) trial = std::move(*due);
    return due.has_value();
  }

  void learn_from_preview(Trial& trial, double seconds) {
    if (trial.verdict.refusal) cautious_->learn(trial, seconds);
    const std::scoped_lock lock(mutex_);
    seconds += kSecondsOfADraw;
    shortlist_.charge(trial, seconds);
    const int64_t news = shortlist_.add(trial);
    if (trial.op) yields_.learn(*trial.op, static_cast<double>(news), seconds);
    // A refusal is the whole answer, and counts as one. What was foreseen has not run.
    trial.is_preview = !trial.verdict.refusal;
    for (StepReport& step : trial.verdict.steps) step.coverage.clear();
  }

  double novelty_of(const Case& test_case) {
    const std::vector<Observation> parts = world_of(test_case).observe(test_case, {});
    const std::scoped_lock lock(mutex_);
    return corpus_.novelty_of(parts);
  }

  void choose_a_call(Choices& choices, Trial& trial) {
    std::unique_lock lock(mutex_);
    trial.is_preview = scope_.backend.previews;
    trial.op = yields_.choose(choices);
    lock.unlock();
    Scope scope = scope_;
    scope.ops = {*trial.op};
    // Each further call may be a compile.
    if (scope.backend.compiles)
      scope.max_steps = std::min<int64_t>(scope.max_steps, trial.property == "cache" ? 2 : 1);
    const Trial blank = trial;
    double best = -1;
    const int candidates = scope.backend.compiles && !blank.is_preview ? kCandidatesForACompile : 1;
    for (int i = 0; i < candidates; ++i) {
      Trial candidate = blank;
      if (choices.percent(kFreshPercent) ||
          !mutate(choices, scope, subject_of(*trial.op), candidate)) {
        draw(choices, scope, candidate);
      }
      if (lack(candidate)) continue;
      const double novelty = candidates > 1 ? novelty_of(candidate.test_case) : 0;
      if (novelty <= best) continue;
      best = novelty;
      trial = std::move(candidate);
    }
    if (best < 0) pass_over(trial);
  }

  OpYields yields_{scope_.usable_ops()};
  Shortlist shortlist_;
};

}  // namespace

std::unique_ptr<Guide> make_library_fuzzer(const Scope& scope,
                                           const std::vector<const Property*>& properties,
                                           const FuzzOptions& options) {
  return std::make_unique<LibraryFuzzer>(scope, properties, options);
}

}  // namespace tilecheck
