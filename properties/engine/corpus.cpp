#include "properties/engine/corpus.hpp"

#include <algorithm>
#include <numeric>

namespace tilecheck {
namespace {

/// Features that share a slot count as one.
constexpr uint32_t kSlots = 524'287;
/// They are drawn by chance, and vie with the newest feature.
constexpr int kRivalsOfAPick = 6;
constexpr int64_t kCoveragePercent = 60;

}  // namespace

/// One part of a case, which becomes an entry only if some feature wants it.
class Corpus::Offer {
 public:
  Offer(Corpus& corpus, const Trial& trial, const Observation& part, int64_t cost)
      : corpus_(corpus), trial_(trial), part_(part), cost_(std::min<int64_t>(cost, 1 << 30)) {}

  /// True if the feature is new.
  bool show(uint64_t feature, bool is_coverage = false) {
    const uint32_t index = feature % kSlots;
    Slot& slot = corpus_.slots_[index];
    const bool is_new = slot.hits++ == 0;
    if (is_new) {
      if (!corpus_.has(part_.subject)) corpus_.subjects_.push_back(part_.subject);
      Features& all = corpus_.features_[part_.subject];
      (is_coverage ? all.coverage : all.facts).push_back(index);
    }
    const bool is_cheaper = is_new || 2 * cost_ < slot.least_cost;
    if (is_cheaper) slot.least_cost = cost_;
    // A mutant that keeps its source's feature takes its place, so that the changes add up.
    if (is_cheaper || (index == trial_.aim && cost_ / 2 <= slot.least_cost))
      corpus_.entries_[index] = entry();
    return is_new;
  }

  const std::shared_ptr<const Entry>& entry() {
    if (!entry_) entry_ = std::make_shared<const Entry>(Entry{trial_.test_case, part_.step});
    return entry_;
  }

 private:
  Corpus& corpus_;
  const Trial& trial_;
  const Observation& part_;
  uint32_t cost_;
  std::shared_ptr<const Entry> entry_;
};

Corpus::Corpus() : slots_(kSlots), entries_(kSlots) {}

Case Corpus::Entry::part() const {
  return step ? world_of(whole).part(whole, *step).value_or(whole) : whole;
}

Corpus::News Corpus::add(const Trial& trial, const std::vector<uint32_t>& coverage) {
  const World& world = world_of(trial.test_case);
  const int64_t cost = world.cost(trial.test_case);
  News news;
  std::optional<uint64_t> last_subject;
  for (const Observation& part : world.observe(trial.test_case, trial.verdict)) {
    Offer offer(*this, trial, part, cost);
    const int64_t facts_before = news.facts;
    for (const uint64_t fact : part.facts) news.facts += offer.show(part.subject + fact) ? 1 : 0;
    if (const int64_t pairs = pairs_.add(part); pairs > 0) {
      news.pairs += pairs;
      offer.show(std::accumulate(part.facts.begin(), part.facts.end(), ~part.subject));
    }
    if (news.facts > facts_before) news.worth_saving.push_back(offer.entry()->part());
    if (part.step || !last_subject) last_subject = part.subject;
  }
  const Observation whole{last_subject.value_or(0)};
  Offer offer(*this, trial, whole, cost);
  for (const uint32_t piece : coverage) news.coverage += offer.show(piece, true) ? 1 : 0;
  if (news.coverage > 0) news.worth_saving.push_back(trial.test_case);
  return news;
}

double Corpus::novelty_of(const std::vector<Observation>& parts) {
  double sum = 0;
  for (const Observation& part : parts) sum += pairs_.novelty_of(part);
  return sum;
}

Corpus::Pick Corpus::pick_rare(Choices& choices, uint64_t subject) {
  const auto& [facts, coverage] = features_.at(subject);
  const std::vector<uint32_t>& features =
      facts.empty() || (!coverage.empty() && choices.percent(kCoveragePercent)) ? coverage : facts;
  const auto time_spent = [&](uint32_t index) {
    return uint64_t{slots_[index].hits} * slots_[index].least_cost;
  };
  uint32_t rarest = features.back();
  for (int i = 0; i < kRivalsOfAPick; ++i) {
    const uint32_t rival = choices.pick(features);
    if (time_spent(rival) < time_spent(rarest)) rarest = rival;
  }
  // A feature that no mutant keeps must not stay the rarest for ever.
  ++slots_[rarest].hits;
  return {entries_[rarest]->part(), rarest};
}

}  // namespace tilecheck
