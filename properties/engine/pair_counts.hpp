#pragma once

#include <unordered_map>
#include <vector>

#include "properties/engine/world.hpp"

namespace tilecheck {

/// How often each pair of a subject's facts has been seen. A fact makes a pair with itself too.
class PairCounts {
 public:
  /// Each pair that has not been seen counts 1, and the others less the more often they were.
  double novelty_of(const Observation& part);
  /// Gives how many of its pairs are new.
  int64_t add(const Observation& part);

 private:
  /// Facts are numbered as they come, so that a subject's counts lie close together in memory.
  struct Subject {
    std::unordered_map<uint64_t, uint32_t> numbers;
    /// A row has a count for each fact up to its own.
    std::vector<std::vector<uint16_t>> rows;
  };

  template <class Visitor>
  void for_each_count(const Observation& part, const Visitor& visit);

  std::unordered_map<uint64_t, Subject> subjects_;
  std::vector<uint32_t> numbers_;
};

}  // namespace tilecheck
