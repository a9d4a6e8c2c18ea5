#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "properties/engine/fuzzer.hpp"
#include "properties/engine/groups.hpp"
#include "properties/engine/property.hpp"
#include "properties/engine/run_part.hpp"

namespace tilecheck {

inline constexpr double kDefaultShrinkSeconds = 30;

struct CampaignOptions {
  uint64_t seed = 0;
  Scope scope{};
  std::vector<std::string> properties{};
  /// It ends at whichever comes first. The cases are those of all shards together, and both limits
  /// include what `resumed` has spent.
  std::optional<int64_t> cases{};
  std::optional<double> seconds{};
  int jobs = 1;
  bool stop_at_first = false;
  /// For each failure, and as much again for finding its trigger.
  double shrink_seconds = kDefaultShrinkSeconds;
  /// These are counted, but neither shrunk nor reported.
  std::vector<Group> known{};
  /// Set from outside to end it early, even in the middle of shrinking.
  const std::atomic<bool>* interrupted = nullptr;
  RunPart shard{};
  /// What an earlier campaign with this seed, scope and shard last reported. Its discoveries that
  /// now pass are dropped, and told as `replayed`.
  CampaignTotals resumed{};
  /// Earlier failures, to run before anything else. One that still fails is a discovery. If it
  /// comes with its finding, its trigger is taken on trust.
  std::vector<Discovery> saved{};
  /// With these, cases are chosen by what earlier ones showed, and so depend on the jobs' timing.
  std::optional<FuzzOptions> fuzzing{};

  /// If there are any, all cases are these or near them.
  std::vector<ModelCall> model{};

  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
};

/// Case `index` of a campaign depends on its seed and scope alone, and not on jobs or timing. Which
/// cases an external backend is spared, or gets variations in place of, does depend on those.
uint64_t seed_of_case(const CampaignOptions& options, int64_t index);

/// Called one at a time. The two that may change a discovery do so to name its file.
struct CampaignListener {
  /// A new distinct failure is shrunk.
  std::function<void(Discovery&)> discovered;
  /// A few times a second, and with `news` at the start, at the end and after any change to the
  /// discoveries.
  std::function<void(const CampaignTotals&, bool news)> progressed{};
  /// A failure is about to be shrunk. It is then discovered or dismissed.
  std::function<void(Discovery&)> sighted{};
  /// It was a duplicate, or did not show again.
  std::function<void(const Discovery&)> dismissed{};
  /// One of `CampaignOptions::saved` passes, or is a discovery. Those that are refused, known or
  /// duplicates are not told.
  std::function<void(const Discovery&, bool passes)> replayed{};
};

/// Keeps going after a failure, and shrinks only the first of each group: on the simulator, the one
/// with the lowest index. If the backend is lost on the way, the totals say so.
CampaignTotals run_campaign(const CampaignOptions& options, const BackendFactory& make_backend,
                            const CampaignListener& listener);

}  // namespace tilecheck
