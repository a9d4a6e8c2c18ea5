#pragma once

#include "properties/campaign/campaign.hpp"

namespace tilecheck {

/// Works failures out on one thread's backend: shrinks and confirms them, and finds their triggers.
class Triage {
 public:
  /// Thrown between two runs once `CampaignOptions::interrupted` is set.
  struct Interrupted {};

  Triage(const CampaignOptions& options, FailureGroups& groups, Backend& backend);

  /// False if the lead has joined another group, or did not show again.
  bool work_out(Lead& lead);

  /// Runs a saved case. If it fails and has no group yet, `saved` is brought up to date.
  enum class Replay : uint8_t { passes, fails, says_nothing_new };
  Replay replay(Discovery& saved);

 private:
  bool joins_a_sibling(const Lead& lead);
  std::optional<Failure> confirmed(const Failure& shrunk, const Failure& original);

  const CampaignOptions& options_;
  FailureGroups& groups_;
  std::unique_ptr<Backend> backend_;
  Attempts attempts_;
};

}  // namespace tilecheck
