#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "properties/engine/choices.hpp"
#include "properties/engine/guide.hpp"
#include "properties/ops/compile_costs.hpp"

namespace tilecheck {

/// Gets more out of a backend that compiles. It keeps calls that have passed, and changes them a
/// little. Most changes need no new kernel, and the rest probe just beyond what is known to be
/// accepted. Any thread may call it.
class Variations {
 public:
  Variations(const Scope& scope, CompileCosts& costs) : scope_(scope), costs_(costs) {}

  /// Whether cheap variations have had less than their share of the time.
  bool are_due() const;
  /// Gives the trial a case and its source, unless this try comes to nothing.
  void draw(Choices& choices, Trial& trial);

  /// Takes note of any case that has run.
  void learn(const Trial& trial, double seconds);

 private:
  struct Stock {
    /// Kept apart, or the many cheap ones would crowd out those that brought new kernels.
    std::vector<Case> costly;
    std::vector<Case> cheap;
    /// What its cheap variations have taken.
    double seconds = 0;
  };

  std::optional<Case> pick_source(Choices& choices, bool cheap);
  void keep(Case call, bool is_cheap);

  const Scope& scope_;
  CompileCosts& costs_;
  mutable std::mutex mutex_;
  std::map<Op, Stock> stock_;
  double cheap_seconds_ = 0;
  double other_seconds_ = 0;
  uint64_t calls_kept_ = 0;
};

}  // namespace tilecheck
