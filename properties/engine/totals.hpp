#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "properties/engine/coverage.hpp"
#include "properties/engine/distinct.hpp"
#include "properties/engine/model_calls.hpp"
#include "properties/engine/scope.hpp"
#include "properties/engine/trigger.hpp"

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
  /// For a declared op, a pytest that shows it. A report cannot make one, as it runs no code.
  std::string reproducer{};
  /// What the backend's process had run before it. It is kept only until the failure is worked out.
  History earlier{};

  bool has_case() const { return failure.has_case(); }
  /// No number of passes then shows that it is fixed.
  bool was_seen_only_once() const {
    return failure.finding.intermittent && failure.finding.intermittent->failures == 1;
  }
};

using Counts = std::map<std::string, int64_t>;

/// The cases that were refused for one reason.
struct Refusals {
  int64_t count = 0;
  /// The first of them, and its reason in full.
  std::string reason{};
  Case example{};
};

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
  /// By signature, the failures that an earlier release dropped as a fresh process did not show
  /// them.
  Counts unconfirmed{};
  /// Faults of the set-up, by reason.
  Counts setup_errors{};
  /// As narrowed to what the backend takes.
  Scope scope{};
  Counts by_property{};
  Coverage coverage{};
  int64_t judged_calls = 0;
  int64_t unjudged_calls = 0;
  DistinctCount distinct_calls{};
  /// By their reasons less any numbers, so that one rule is one entry.
  std::map<std::string, Refusals> refusals{};
  /// Why the campaign could not go on, if it could not.
  std::string lost{};
  /// Of `check --from`.
  CallReports model{};

  /// Counts a case that has run, but for its property and its finding.
  void add_case(const Case& test_case, const Verdict& verdict);
  void add_refusals(const Refusals& more);
  /// Sums cases and coverage. Time, position, scope, discoveries and `lost` are left alone.
  void add_counts(const CampaignTotals& other);
};

}  // namespace tilecheck
