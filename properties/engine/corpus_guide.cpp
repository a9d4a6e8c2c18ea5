#include "properties/engine/corpus_guide.hpp"

#include "core/edges.hpp"

namespace tilecheck {
namespace {

constexpr std::string_view kSeeds = "seeds";
constexpr int64_t kFavouredPercent = 40;
constexpr int kMostTries = 8;

bool vary(Choices& choices, const Scope& scope, const Case& source, Trial& trial) {
  std::optional<Case> changed;
  for (int64_t left = choices.scaled(4), tries = kMostTries; left > 0 && tries > 0; --tries) {
    std::optional<Case> next = world_of(source).neighbour(choices, scope, changed.value_or(source));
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

}  // namespace

std::vector<uint32_t> take_coverage(const Verdict& verdict) {
  std::vector<uint32_t> coverage = take_edges();
  for (const StepReport& step : verdict.steps)
    coverage.insert(coverage.end(), step.coverage.begin(), step.coverage.end());
  return coverage;
}

CorpusGuide::CorpusGuide(const Scope& scope, const std::vector<const Property*>& properties,
                         const FuzzOptions& options)
    : scope_(scope), cautious_(make_guide(scope)), properties_(properties), options_(options) {}

bool CorpusGuide::supplies(Trial& trial) {
  if (take_seed(trial)) return true;
  Choices choices(trial.seed);
  const bool is_near_a_favourite = options_.favoured_seeds > 0 &&
                                   choices.percent(kFavouredPercent) &&
                                   vary_a_favourite(choices, trial);
  if (!is_near_a_favourite) choose(choices, trial);
  return true;
}

void CorpusGuide::learn(Trial& trial, double seconds) {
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
  hear(trial, news, seconds);
}

bool CorpusGuide::admits(const Trial& trial) {
  take_edges();
  if (cautious_->admits(trial)) return true;
  pass_over(trial);
  return false;
}

bool CorpusGuide::take_seed(Trial& trial) {
  while (next_seed_ < options_.seeds.size()) {
    const size_t index = next_seed_++;
    if (index >= options_.seeds.size()) continue;
    const Case& given = options_.seeds[index];
    if (std::ranges::count(properties_, given.world(), &Property::world) == 0) continue;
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

void CorpusGuide::draw(Choices& choices, const Scope& scope, Trial& trial) const {
  const Property& property = **std::ranges::find(properties_, trial.property, &Property::name);
  trial.test_case = generate_within(property, choices, scope);
}

bool CorpusGuide::mutate(Choices& choices, const Scope& scope, std::optional<uint64_t> subject,
                         Trial& trial) {
  std::unique_lock lock(mutex_);
  if (subject ? !corpus_.has(*subject) : corpus_.subjects().empty()) return false;
  const auto [source, feature] =
      corpus_.pick_rare(choices, subject ? *subject : choices.pick(corpus_.subjects()));
  lock.unlock();
  if (!vary(choices, scope, source, trial)) return false;
  trial.aim = feature;
  return true;
}

bool CorpusGuide::vary_a_favourite(Choices& choices, Trial& trial) {
  std::unique_lock lock(mutex_);
  if (favourites_.empty()) return false;
  const Case source = choices.pick(favourites_);
  lock.unlock();
  return vary(choices, scope_, source, trial);
}

}  // namespace tilecheck
