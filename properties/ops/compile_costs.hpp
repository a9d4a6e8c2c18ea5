#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "properties/engine/judge.hpp"
#include "properties/ops/facets.hpp"

namespace tilecheck {

/// Learns from a backend which changes to a call make it compile a kernel. That takes seconds,
/// where a run takes milliseconds. Any thread may call it.
class CompileCosts {
 public:
  /// The chance that `next` compiles, once `known` has run. Calls are paired by their results'
  /// names.
  double chance_of_compiling(const Case& known, const Case& next) const;
  void learn(const Case& known, const Case& next, const Verdict& verdict);

 private:
  /// Ops of a family have separate code for each layout, and for sharded tensors.
  using Path = std::tuple<std::string_view, Layout, bool>;
  struct Change {
    size_t step;
    uint64_t call;
    Path path;
    std::vector<Facet> facets;
  };
  struct Tally {
    double compiled = 0;
    double tried = 0;
  };

  static std::vector<Change> changes_between(const Case& known, const Case& next);
  // The caller holds the lock.
  double chance_of(const Path& path, Facet facet) const;

  mutable std::mutex mutex_;
  std::map<std::pair<Path, Facet>, Tally> tallies_;
  /// Calls that have compiled what they need.
  std::unordered_set<uint64_t> compiled_calls_;
};

}  // namespace tilecheck
