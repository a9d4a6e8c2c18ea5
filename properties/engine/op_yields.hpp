#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "case/signature.hpp"
#include "properties/engine/choices.hpp"

namespace tilecheck {

/// Shares a slow backend's time among ops, by how much news each has lately brought in a second.
class OpYields {
 public:
  explicit OpYields(std::vector<Op> ops);

  Op choose(Choices& choices) const;
  void learn(Op op, double news, double seconds);

 private:
  /// Sums in which the past fades.
  struct Yield {
    double news = 0;
    double seconds = 0;
    int64_t tries = 0;

    void add(double more_news, double more_seconds, double memory);
  };

  double promise_of(Op op) const;
  Op most_promising(Choices& choices) const;

  std::vector<Op> ops_;
  std::map<std::string_view, int64_t> family_sizes_;
  std::map<Op, Yield> yields_;
  /// Of the first try of each op, which is all that is known of its untried relatives.
  std::map<std::string_view, Yield> first_tries_;
  Yield overall_;
};

}  // namespace tilecheck
