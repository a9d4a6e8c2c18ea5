#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "properties/engine/model_calls.hpp"
#include "properties/engine/world.hpp"

namespace tilecheck {

/// One generated case on its way through a campaign.
struct Trial {
  /// The name of the property that it counts for.
  std::string_view property;
  uint64_t seed;
  Case test_case{};
  /// The case that a guide varied to make this one.
  std::optional<Case> source{};
  /// The guide expects it to take next to no time.
  bool is_cheap = false;
  Verdict verdict{};
  /// The guide has chosen it, or its op, as the one that is due.
  bool is_due = false;
  /// The guide only wants to hear what the backend would compile. It does not count
  /// unless `learn` clears this.
  bool is_preview = false;
  /// Of the fuzzer: the op and the feature that it aims at.
  std::optional<Op> op{};
  std::optional<uint32_t> aim{};
  /// Its place among all of the seed's cases.
  int64_t index = 0;
  /// How it differs from the model's call that it was made from.
  std::string change{};
};

/// Chooses how a backend's time is spent. This one leaves all to chance, which suits our own
/// simulator. Any thread may call a guide.
class Guide {
 public:
  virtual ~Guide() = default;

  /// True if the guide supplies the trial's case in place of the property. An empty one is not run.
  virtual bool supplies(Trial& /*trial*/) { return false; }
  /// The scope to draw the trial's case from, if the guide wants a narrower one.
  virtual std::optional<Scope> focus(Trial& /*trial*/) { return std::nullopt; }
  /// What the backend would need to run the case, if it lacks something.
  virtual std::optional<std::string> lack(const Trial& /*trial*/) const { return std::nullopt; }
  virtual bool admits(const Trial& /*trial*/) { return true; }
  /// `seconds` is 0 on our own simulator. It may empty the trial, which then does not count.
  virtual void learn(Trial& /*trial*/, double /*seconds*/) {}
  /// Adds what only the guide knows: at the start, and of each trial that counts.
  virtual void introduce(CampaignTotals& /*totals*/) const {}
  virtual void count(const Trial& /*trial*/, CampaignTotals& /*totals*/) const {}
  /// From this index on it has no cases.
  virtual int64_t end() const { return INT64_MAX; }
  /// Tells of a failure that is understood.
  virtual void avoid(const Finding& /*finding*/, const Needs& /*needs*/) {}

  /// Whether `next` would most likely compile a kernel, once `known` has run.
  virtual bool is_costly(const Case& /*known*/, const Case& /*next*/) const { return false; }
  virtual void learn_cost(const Case& /*known*/, const Case& /*next*/, const Verdict& /*verdict*/) {
  }
};

/// With `shares_time` no op gets far more time than the rest. With `varies` it may supply cases.
std::unique_ptr<Guide> make_guide(const Scope& scope, bool shares_time = false,
                                  bool varies = false);

/// Runs a model's calls, and then each single change of each. With `goes_on` it then draws calls
/// that are further off.
std::unique_ptr<Guide> make_model_guide(const Scope& scope, const std::vector<ModelCall>& calls,
                                        bool goes_on);

}  // namespace tilecheck
