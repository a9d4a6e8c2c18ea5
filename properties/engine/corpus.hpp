#pragma once

#include <map>
#include <memory>
#include <vector>

#include "properties/engine/guide.hpp"
#include "properties/engine/pair_counts.hpp"

namespace tilecheck {

/// For each feature that has been seen, a cheap case that has it. A feature is a subject's fact, a
/// piece of coverage, or the new pairs of facts that one case brought.
class Corpus {
 public:
  struct News {
    int64_t facts = 0;
    int64_t pairs = 0;
    int64_t coverage = 0;
    /// The cases that brought new facts or coverage. Pairs are many, and soon found again.
    std::vector<Case> worth_saving{};
  };
  struct Pick {
    Case test_case;
    uint32_t feature;
  };

  Corpus();

  /// Takes in a case that has passed.
  News add(const Trial& trial, const std::vector<uint32_t>& coverage);
  /// Of their pairs of facts.
  double novelty_of(const std::vector<Observation>& parts);

  bool has(uint64_t subject) const { return features_.contains(subject); }
  const std::vector<uint64_t>& subjects() const { return subjects_; }
  /// The case of a feature that has had little time.
  Pick pick_rare(Choices& choices, uint64_t subject);

 private:
  struct Entry {
    Case whole;
    std::optional<size_t> step;

    Case part() const;
  };
  struct Slot {
    uint32_t hits = 0;
    uint32_t least_cost = 0;
  };
  /// Slots, oldest first. Coverage is kept apart, or the many facts would drown it.
  struct Features {
    std::vector<uint32_t> facts;
    std::vector<uint32_t> coverage;
  };
  class Offer;

  PairCounts pairs_;
  std::vector<Slot> slots_;
  std::vector<std::shared_ptr<const Entry>> entries_;
  std::map<uint64_t, Features> features_;
  std::vector<uint64_t> subjects_;
};

}  // namespace tilecheck
