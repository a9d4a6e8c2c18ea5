#include "properties/engine/corpus.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

/// Features that share a slot count as one.
constexpr int kSlotBits = 20;
/// They are drawn by chance, and vie with the newest feature.
constexpr int kRivalsOfAPick = 6;
constexpr int64_t kCoveragePercent = 25;

uint32_t slot_of(uint64_t feature) { return feature >> (64 - kSlotBits); }

}  // namespace

/// One part of a case, which becomes an entry only if some feature wants it.
class Corpus::Offer {
 public:
  Offer(Corpus& corpus, const Trial& trial, const Observation& part)
      : corpus_(corpus), trial_(trial), part_(part), cost_(std::min<int64_t>(part.cost, 1 << 30)) {}

  /// True if the feature is new.
  bool show(uint64_t feature, bool is_coverage = false) {
    const uint32_t index = slot_of(feature);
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
    if (entry_) return entry_;
    const Case& whole = trial_.test_case;
    std::optional<Case> alone =
        part_.step ? world_of(whole).part(whole, *part_.step) : std::nullopt;
    entry_ = std::make_shared<const Entry>(alone ? Entry{std::move(*alone)}
                                                 : Entry{whole, trial_.property, trial_.tape});
    return entry_;
  }

 private:
  Corpus& corpus_;
  const Trial& trial_;
  const Observation& part_;
  uint32_t cost_;
  std::shared_ptr<const Entry> entry_;
};

Corpus::Corpus() : slots_(1 << kSlotBits), entries_(1 << kSlotBits) {}

Corpus::News Corpus::add(const Trial& trial, const std::vector<uint32_t>& coverage) {
  News news;
  Observation whole;
  for (const Observation& part :
       world_of(trial.test_case).observe(trial.test_case, trial.verdict)) {
    Offer offer(*this, trial, part);
    const int64_t facts_before = news.facts;
    for_each_feature(part, [&](uint64_t feature, bool is_pair) {
      if (offer.show(feature)) ++(is_pair ? news.pairs : news.facts);
    });
    if (news.facts > facts_before) news.worth_saving.push_back(offer.entry()->test_case);
    if (part.step || whole.cost == 0) whole = {part.subject, {}, {}, whole.cost + part.cost};
  }
  Offer offer(*this, trial, whole);
  for (const uint32_t piece : coverage) news.coverage += offer.show(scramble(piece), true) ? 1 : 0;
  if (news.coverage > 0) news.worth_saving.push_back(trial.test_case);
  return news;
}

int64_t Corpus::novelty_of(const Case& test_case) const {
  int64_t count = 0;
  for (const Observation& part : world_of(test_case).observe(test_case, {})) {
    int64_t own = 0;
    for_each_feature(part, [&](uint64_t feature, bool /*is_pair*/) {
      own += slots_[slot_of(feature)].hits == 0 ? 1 : 0;
    });
    if (part.step) count = own;
  }
  return count;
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
  return {entries_[rarest], rarest};
}

}  // namespace tilecheck
