#pragma once

#include <atomic>
#include <functional>

#include "properties/coverage.hpp"
#include "properties/properties.hpp"
#include "properties/shrink/trigger.hpp"

namespace tilecheck {

inline constexpr double kDefaultShrinkSeconds = 30;

/// Failures that count as one. On the simulator, whose signatures name the cause, that is all with
/// the signature. On an external backend they must also meet the needs.
struct Group {
  std::string signature;
  Needs needs{};
  /// A small case that shows it.
  std::optional<Case> witness{};
};

struct CampaignOptions {
  uint64_t seed = 0;
  Scope scope{};
  std::vector<std::string> properties{};
  /// It ends at whichever comes first.
  std::optional<int64_t> cases{};
  std::optional<double> seconds{};
  int jobs = 1;
  bool stop_at_first = false;
  /// For each failure, and as much again for finding its trigger.
  double shrink_seconds = kDefaultShrinkSeconds;
  /// These are counted, but neither shrunk nor reported.
  std::vector<Group> known{};
  /// Set from outside to end it early.
  const std::atomic<bool>* interrupted = nullptr;
};

/// Case `index` of a campaign depends on its seed and scope alone, and not on jobs or timing. Which
/// cases an external backend is spared does depend on those.
uint64_t seed_of_case(const CampaignOptions& options, int64_t index);

/// One distinct failure.
struct Discovery {
  /// Shrunk. The allocator's model has no case, and leaves it empty.
  Failure failure;
  std::string_view property;
  int64_t index = 0;
  /// Until it was first seen, before shrinking.
  double seconds = 0;
  Trigger trigger{};
  /// Its signature, with " #2" and so on for further groups that have the same.
  std::string label{};
};

struct CampaignTotals {
  int64_t cases = 0;
  int64_t refused = 0;
  double seconds = 0;
  /// How often each group was seen, by its label.
  std::map<std::string, int64_t> failures{};
  /// The other ops that turned out to share a group's bug, by its label.
  std::map<std::string, std::set<std::string>> also_in{};
  /// How often each of `CampaignOptions::known` was seen, by position.
  std::map<size_t, int64_t> known{};
  /// Failures that a fresh process did not show again, by signature.
  std::map<std::string, int64_t> unconfirmed{};
  /// Faults of the set-up, by reason.
  std::map<std::string, int64_t> setup_errors{};
  /// As narrowed to what the backend takes.
  Scope scope{};
  std::map<std::string_view, int64_t> by_property{};
  Coverage coverage{};
};

/// Called one at a time.
struct CampaignListener {
  std::function<void(const Discovery&)> discovered;
  /// A few times a second.
  std::function<void(const CampaignTotals&)> progressed{};
};

/// Keeps going after a failure, and shrinks only the first of each group.
CampaignTotals run_campaign(const CampaignOptions& options, const BackendFactory& make_backend,
                            const CampaignListener& listener);

}  // namespace tilecheck
