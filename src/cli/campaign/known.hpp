#pragma once

#include "cli/output/json_object.hpp"
#include "properties/campaign/campaign.hpp"

namespace tilecheck::cli {

/// The accepted failures of --known.
class KnownFailures {
 public:
  /// None for an empty path. Throws InvalidInput.
  explicit KnownFailures(const std::string& path);

  /// Runs each one's case. One that passes is fixed, and excuses nothing from then on.
  void replay(const BackendFactory& make_backend);
  const std::vector<Group>& unfixed() const { return unfixed_; }

  /// `totals` are those of a campaign that was given `unfixed()`.
  std::vector<JsonObject> json(const CampaignTotals& totals) const;
  std::string text(const CampaignTotals& totals) const;

 private:
  std::vector<Group> unfixed_;
  std::vector<Group> fixed_;
};

}  // namespace tilecheck::cli
