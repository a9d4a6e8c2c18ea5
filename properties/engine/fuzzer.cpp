#include "properties/engine/fuzzer.hpp"

#include <atomic>
#include <mutex>

#include "core/edges.hpp"
#include "properties/engine/corpus.hpp"
#include "properties/engine/op_yields.hpp"
#include "properties/engine/shortlist.hpp"
#include "properties/engine/sieve.hpp"

namespace tilecheck {
namespace {

constexpr std::string_view kSeeds = "seeds";

/// Mutants are less varied than fresh cases, so they get little time while those bring news.
constexpr double kLeastMutantPercent = 3;
constexpr double kMostMutantPercent = 60;
/// The nanoseconds that it takes to draw a case and to count it.
constexpr double kCostOfADraw = 40'000;
constexpr int kMostDroppedInARow = 30;
/// Round trips and queues bring few new kernels.
constexpr int64_t kPercentWithFewKernels = 15;
constexpr int64_t kFreshPercentIfSlow = 40;
constexpr int64_t kFavouredPercent = 40;
constexpr int kMostTries = 8;
/// A compile takes as long as a hundred draws. Without previews, the most novel of these gets it.
constexpr int kCandidatesForACompile = 4;

// What counts as news of a slow backend, against a piece of its own coverage.
constexpr double kWorthOfAPair = 0.002;
constexpr double kWorthOfACompile = 1;
/// A draw that comes to nothing is charged so much, or its op would be asked for ever.
constexpr double kSecondsOfADraw = 0.01;

/// Of the run that has just ended on this thread.
std::vector<uint32_t> take_coverage(const Verdict& verdict) {
  std::vector<uint32_t> coverage = take_edges();
  for (const StepReport& step : verdict.steps)
    coverage.insert(coverage.end(), step.coverage.begin(), step.coverage.end());
  return coverage;
}

class Fuzzer : public Guide {
 public:
  Fuzzer(const Scope& scope, const std::vector<const Property*>& properties,
         const FuzzOptions& options)
      : scope_(scope),
        properties_(properties),
        options_(options),
        cautious_(make_guide(scope)),
        yields_(scope.usable_ops()) {}

  bool supplies(Trial& trial) override {
    if (take_previewed(trial) || take_seed(trial)) return true;
    Choices choices(trial.seed);
    if (options_.favoured_seeds > 0 && choices.percent(kFavouredPercent) &&
        vary_a_favourite(choices, trial))
      return true;
    if (!scope_.backend.external) {
      if (!choices.percent(mutant_percent()) || !mutate(choices, scope_, {}, trial))
        draw_a_novel_case(choices, trial);
    } else if (trial.property == "values" || trial.property == "cache") {
      supply_slow_backend(choices, trial);
    } else if (!scope_.backend.compiles || choices.percent(kPercentWithFewKernels)) {
      draw(choices, scope_, trial);
      trial.is_preview = scope_.backend.previews;
    }
    return true;
  }

  void learn(Trial& trial, double seconds) override {
    if (trial.is_preview) return learn_from_preview(trial, seconds);
    Verdict& verdict = trial.verdict;
    if (verdict.finding && trial.source &&
        world_of(trial.test_case).blames_the_case(*verdict.finding)) {
      trial.test_case = {};
      verdict = {};
      pass_over(trial);
      return;
    }
    const std::vector<uint32_t> coverage = take_coverage(verdict);
    cautious_->learn(trial, seconds);
    const std::scoped_lock lock(mutex_);
    const Corpus::News news =
        verdict.finding || verdict.refusal ? Corpus::News{} : corpus_.add(trial, coverage);
    if (options_.keep && trial.property != kSeeds)
      std::ranges::for_each(news.worth_saving, options_.keep);
    if (!trial.source) staleness_ += ((news.pairs + news.coverage == 0 ? 1 : 0) - staleness_) / 500;
    shortlist_.charge(trial, seconds);
    shortlist_.learn(trial, news.coverage);
    // Where there are previews, it is they that an op's promise is for.
    if (!trial.op || (scope_.backend.previews && !trial.is_cheap)) return;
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

  std::optional<std::string> lack(const Trial& trial) const override {
    return cautious_->lack(trial);
  }

  bool admits(const Trial& trial) override {
    take_edges();
    return cautious_->admits(trial) || pass_over(trial);
  }

  void avoid(const Finding& finding, const Needs& needs) override {
    cautious_->avoid(finding, needs);
  }
  bool is_costly(const Case& known, const Case& next) const override {
    return cautious_->is_costly(known, next);
  }
  void learn_cost(const Case& known, const Case& next, const Verdict& verdict) override {
    cautious_->learn_cost(known, next, verdict);
  }

 private:
  int64_t mutant_percent() {
    const std::scoped_lock lock(mutex_);
    return std::lrint(std::lerp(kLeastMutantPercent, kMostMutantPercent, std::pow(staleness_, 4)));
  }

  bool runs(WorldKind world) const {
    return std::ranges::count(properties_, world, &Property::world) > 0;
  }

  bool take_previewed(Trial& trial) {
    if (!scope_.backend.previews) return false;
    const std::scoped_lock lock(mutex_);
    std::optional<Trial> due = shortlist_.take_due();
    if (due) trial = std::move(*due);
    return due.has_value();
  }

  bool take_seed(Trial& trial) {
    while (next_seed_ < options_.seeds.size()) {
      const size_t index = next_seed_++;
      if (index >= options_.seeds.size() || !runs(options_.seeds[index].world())) continue;
      const Case& given = options_.seeds[index];
      if (std::optional<Case> seed = world_of(given).as_seed(given, scope_)) {
        trial.source = trial.test_case = Case().with_subject_of(std::move(*seed));
        trial.property = kSeeds;
        // So the shortlist hears which kernels it has.
        trial.is_due = trial.is_preview = scope_.backend.previews;
        const std::scoped_lock lock(mutex_);
        if (index < options_.favoured_seeds) favourites_.push_back(trial.test_case);
        return true;
      }
    }
    return false;
  }

  void draw(Choices& choices, const Scope& scope, Trial& trial) const {
    const Property& property = **std::ranges::find(properties_, trial.property, &Property::name);
    trial.test_case = generate_within(property, choices, scope);
  }

  /// A draw takes a tenth of the time of a run, so those that show little for their cost are
  /// dropped.
  void draw_a_novel_case(Choices& choices, Trial& trial) {
    for (int draws = 0; draws < kMostDroppedInARow; ++draws) {
      draw(choices, scope_, trial);
      const World& world = world_of(trial.test_case);
      const std::vector<Observation> parts = world.observe(trial.test_case, {});
      const double cost = kCostOfADraw + static_cast<double>(world.cost(trial.test_case));
      const std::scoped_lock lock(mutex_);
      if (sieves_[trial.property].passes(choices, corpus_.novelty_of(parts) / cost)) return;
    }
  }

  bool mutate(Choices& choices, const Scope& scope, std::optional<uint64_t> subject, Trial& trial) {
    std::unique_lock lock(mutex_);
    if (subject ? !corpus_.has(*subject) : corpus_.subjects().empty()) return false;
    const auto [source, feature] =
        corpus_.pick_rare(choices, subject ? *subject : choices.pick(corpus_.subjects()));
    lock.unlock();
    if (!vary(choices, scope, source, trial)) return false;
    trial.aim = feature;
    return true;
  }

  static bool vary(Choices& choices, const Scope& scope, const Case& source, Trial& trial) {
    std::optional<Case> changed;
    for (int64_t left = choices.scaled(4), tries = kMostTries; left > 0 && tries > 0; --tries) {
      std::optional<Case> next =
          world_of(source).neighbour(choices, scope, changed.value_or(source));
      if (!next) continue;
      changed = std::move(next);
      --left;
    }
    if (!changed) return false;
    trial.source = source;
    trial.test_case = std::move(*changed);
    trial.property = "mutations";
    return true;
  }

  bool vary_a_favourite(Choices& choices, Trial& trial) {
    std::unique_lock lock(mutex_);
    if (favourites_.empty()) return false;
    const Case source = choices.pick(favourites_);
    lock.unlock();
    return vary(choices, scope_, source, trial);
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

  void supply_slow_backend(Choices& choices, Trial& trial) {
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
      if (choices.percent(kFreshPercentIfSlow) ||
          !mutate(choices, scope, subject_of(*trial.op), candidate)) {
        draw(choices, scope, candidate);
      }
      if (cautious_->lack(candidate)) continue;
      const std::scoped_lock again(mutex_);
      const double novelty =
          corpus_.novelty_of(world_of(candidate.test_case).observe(candidate.test_case, {}));
      if (novelty <= best) continue;
      best = novelty;
      trial = std::move(candidate);
    }
    if (best < 0) pass_over(trial);
  }

  bool pass_over(const Trial& trial) {
    const std::scoped_lock lock(mutex_);
    if (trial.op) yields_.learn(*trial.op, 0, kSecondsOfADraw);
    return false;
  }

  const Scope scope_;
  const std::vector<const Property*> properties_;
  const FuzzOptions& options_;
  /// Knows what the backend lacks, refuses or dies of.
  const std::unique_ptr<Guide> cautious_;
  std::atomic<size_t> next_seed_ = 0;
  /// For all below.
  std::mutex mutex_;
  std::vector<Case> favourites_;
  Corpus corpus_;
  /// By property.
  std::map<std::string_view, Sieve> sieves_;
  /// The share of late fresh cases that brought nothing new.
  double staleness_ = 0;
  OpYields yields_;
  Shortlist shortlist_;
};

}  // namespace

std::vector<bool> which_add_nothing(const std::vector<Case>& cases, Backend& backend) {
  Corpus corpus;
  std::vector<bool> answers;
  for (const Case& test_case : cases) {
    take_edges();
    const Trial trial{.test_case = test_case, .verdict = judge(test_case, backend, {.twins = {}})};
    answers.push_back(trial.verdict.word() == "pass" &&
                      corpus.add(trial, take_coverage(trial.verdict)).worth_saving.empty());
  }
  return answers;
}

std::unique_ptr<Guide> make_fuzzer(const Scope& scope,
                                   const std::vector<const Property*>& properties,
                                   const FuzzOptions& options) {
  return std::make_unique<Fuzzer>(scope, properties, options);
}

}  // namespace tilecheck
