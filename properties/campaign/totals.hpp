#pragma once

#include "properties/coverage.hpp"
#include "properties/generate/scope.hpp"
#include "properties/shrink/trigger.hpp"

namespace tilecheck {

/// One distinct failure.
struct Discovery {
  Failure failure{};
  /// Its signature, with " #2" and so on for further groups that have the same.
  std::string label{};
  /// The property that drew it, or "the cases fuzzer". Empty if that is not known.
  std::string property{};
  /// Where `check` drew it. Without an index the seed means nothing.
  uint64_t seed = 0;
  std::optional<int64_t> index{};
  /// Until it was first seen, before shrinking.
  double seconds = 0;
  /// Generated cases that showed it. 0 if only a saved case did.
  int64_t count = 0;
  /// The other ops that turned out to share the bug.
  std::set<std::string> also_in{};
  Trigger trigger{};
  /// False from its first sight until it is shrunk and, on an external backend, confirmed.
  bool shrunk = false;
  /// The name of its file in the campaign's folder, or empty.
  std::string file{};
  /// Before shrinking, if it had more wrong elements then: their pattern often shows the cause.
  std::optional<Failure> first_seen{};

  bool has_case() const { return failure.has_case(); }
};

using Counts = std::map<std::string, int64_t>;

/// All that a campaign has done, and so all that it needs to go on.
struct CampaignTotals {
  int64_t cases = 0;
  int64_t refused = 0;
  double seconds = 0;
  /// Every position of the shard below this one is counted here, and no other.
  int64_t next_position = 0;
  std::vector<Discovery> discoveries{};
  /// The discoveries' counts, by label.
  Counts failures{};
  /// How often each of `CampaignOptions::known` was seen, by its title.
  Counts known{};
  /// Failures that a fresh process did not show again, by signature.
  Counts unconfirmed{};
  /// Faults of the set-up, by reason.
  Counts setup_errors{};
  /// As narrowed to what the backend takes.
  Scope scope{};
  Counts by_property{};
  Coverage coverage{};

  /// Sums cases and coverage. Time, position, scope and discoveries are left alone.
  void add_counts(const CampaignTotals& other);
};

}  // namespace tilecheck
