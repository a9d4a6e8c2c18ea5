#pragma once

#include <string>
#include <vector>

#include "case/json.hpp"
#include "properties/engine/campaign.hpp"

namespace tilecheck {

/// The accepted failures of --known.
class KnownFailures {
 public:
  /// A file, or the name of a shipped list. None if it is empty. Throws InvalidInput.
  explicit KnownFailures(const std::string& path_or_name);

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

/// "ttnn-0.81.1"
std::string release_of(const Capabilities& backend);

int64_t times_seen(const CampaignTotals& totals, const Group& group);

}  // namespace tilecheck
