#include "properties/engine/fuzzer.hpp"

#include "core/edges.hpp"
#include "properties/engine/corpus_guide.hpp"
#include "properties/engine/sieve.hpp"

namespace tilecheck {
namespace {

/// Mutants are less varied than fresh cases, so they get little time while those bring news.
constexpr double kLeastMutantPercent = 3;
constexpr double kMostMutantPercent = 60;
/// The nanoseconds that it takes to draw a case and to count it.
constexpr double kCostOfADraw = 40'000;
constexpr int kMostDroppedInARow = 30;

class SimulatorFuzzer : public CorpusGuide {
 public:
  using CorpusGuide::CorpusGuide;

 private:
  void choose(Choices& choices, Trial& trial) override {
    if (!choices.percent(mutant_percent()) || !mutate(choices, scope_, {}, trial))
      draw_a_novel_case(choices, trial);
  }

  void hear(const Trial& trial, const Corpus::News& news, double /*seconds*/) override {
    if (!trial.source) staleness_ += ((news.pairs + news.coverage == 0 ? 1 : 0) - staleness_) / 500;
  }

  int64_t mutant_percent() {
    const std::scoped_lock lock(mutex_);
    return std::lrint(std::lerp(kLeastMutantPercent, kMostMutantPercent, std::pow(staleness_, 4)));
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

  /// By property.
  std::map<std::string_view, Sieve> sieves_;
  /// The share of late fresh cases that brought nothing new.
  double staleness_ = 0;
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
  if (scope.backend.external) return make_library_fuzzer(scope, properties, options);
  return std::make_unique<SimulatorFuzzer>(scope, properties, options);
}

}  // namespace tilecheck
