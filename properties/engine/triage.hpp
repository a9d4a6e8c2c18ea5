#pragma once

#include <memory>

#include "properties/engine/campaign.hpp"
#include "properties/engine/reproduce.hpp"

namespace tilecheck {

/// Works failures out on one thread's backend: shrinks and confirms them, and finds their triggers.
class Triage {
 public:
  /// Thrown between two runs once `CampaignOptions::interrupted` is set.
  struct Interrupted {};

  Triage(const CampaignOptions& options, FailureGroups& groups, Backend& backend, Guide& guide);

  /// False if the lead has joined another group.
  bool work_out(Lead& lead);

  /// Runs a saved case. If it fails and has no group yet, `saved` is brought up to date.
  enum class Replay : uint8_t { passes, fails, says_nothing_new };
  Replay replay(Discovery& saved);

 private:
  bool joins_a_sibling(const Lead& lead);
  bool reproduce(Lead& lead);

  const CampaignOptions& options_;
  FailureGroups& groups_;
  std::unique_ptr<Backend> backend_;
  Attempts attempts_;
  Reproducer reproducer_;
};

}  // namespace tilecheck
