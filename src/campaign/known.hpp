#pragma once

#include <string>
#include <vector>

#include "case/json.hpp"
#include "properties/engine/campaign.hpp"

namespace tilecheck {

/// The accepted failures of --known.
class KnownFailures {
 public:
  /// None for an empty path. Throws InvalidInput.
  explicit KnownFailures(const std::string& path);

  /// Runs each one's case. One that passes is fixed, and excuses nothing from then on.
  void replay(const BackendFactory& make_backend);
  const std::vector<Group>& unfixed() const { return unfixed_; }
  const std::vector<Group>& fixed() const { return fixed_; }

  /// `totals` are those of a campaign that was given `unfixed()`.
  Json json(const CampaignTotals& totals) const;

 private:
  std::vector<Group> unfixed_;
  std::vector<Group> fixed_;
};

int64_t times_seen(const CampaignTotals& totals, const Group& group);

}  // namespace tilecheck
