#pragma once

#include <map>
#include <memory>
#include <vector>

#include "properties/engine/guide.hpp"

namespace tilecheck {

/// For each feature that has been seen, a cheap case that has it. A feature is a subject's fact, a
/// pair of its facts, or a piece of coverage.
class Corpus {
 public:
  struct Entry {
    Case test_case;
    /// If a property drew the case from this tape.
    std::string_view property{};
    Tape tape{};
  };
  struct News {
    int64_t facts = 0;
    int64_t pairs = 0;
    int64_t coverage = 0;
    /// The cases that brought new facts or coverage. Pairs are many, and soon found again.
    std::vector<Case> worth_saving{};
  };
  struct Pick {
    std::shared_ptr<const Entry> entry;
    uint32_t feature;
  };

  Corpus();

  /// Takes in a case that has passed.
  News add(const Trial& trial, const std::vector<uint32_t>& coverage);
  /// How many features the case would bring.
  int64_t novelty_of(const Case& test_case) const;

  bool has(uint64_t subject) const { return features_.contains(subject); }
  const std::vector<uint64_t>& subjects() const { return subjects_; }
  /// The case of a feature that has had little time.
  Pick pick_rare(Choices& choices, uint64_t subject);

 private:
  struct Slot {
    uint32_t hits = 0;
    uint32_t least_cost = 0;
  };
  /// Slots, oldest first. Coverage is kept apart, or the many pairs of facts would drown it.
  struct Features {
    std::vector<uint32_t> facts;
    std::vector<uint32_t> coverage;
  };
  class Offer;

  std::vector<Slot> slots_;
  std::vector<std::shared_ptr<const Entry>> entries_;
  std::map<uint64_t, Features> features_;
  std::vector<uint64_t> subjects_;
};

/// Calls `visit(hash, is_pair)` for each of its features.
template <class Visitor>
void for_each_feature(const Observation& observation, const Visitor& visit) {
  const std::vector<uint64_t>& facts = observation.facts;
  for (size_t i = 0; i < facts.size(); ++i) {
    const uint64_t first = scramble(observation.subject + facts[i]);
    visit(first, false);
    for (size_t j = 0; j < i; ++j) visit((first ^ facts[j]) * kGoldenGamma, true);
  }
}

}  // namespace tilecheck
