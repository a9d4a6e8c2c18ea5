#pragma once

#include <map>
#include <mutex>

#include "properties/generate/choices.hpp"
#include "properties/generate/scope.hpp"
#include "properties/shrink/compile_costs.hpp"

namespace tilecheck {

/// Gets more out of a backend that compiles. It keeps calls that have passed, and changes them a
/// little. Most changes need no new kernel, and the rest probe just beyond what is known to be
/// accepted. Any thread may call it.
class Variations {
 public:
  struct Variation {
    Case source;
    Case test_case;
    /// It is expected to compile nothing.
    bool is_cheap;
  };

  Variations(const Scope& scope, CompileCosts& costs) : scope_(scope), costs_(costs) {}

  /// Whether cheap variations have had less than their share of the time.
  bool are_due() const;
  /// Nothing if this try came to nothing.
  std::optional<Variation> draw(Choices& choices, bool cheap);

  /// Takes note of any case that has run. `variation` is null for one that was generated.
  void learn(const Case& test_case, const Verdict& verdict, const Variation* variation,
             double seconds);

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
