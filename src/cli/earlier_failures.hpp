#pragma once

#include "cli/campaign_record.hpp"

namespace tilecheck::cli {

/// The saved failures of a folder, for a run to replay first.
class EarlierFailures {
 public:
  /// Takes those within the run's scope that it has not recorded itself. Warns of broken files.
  EarlierFailures(const std::string& folder, const RunRecord& run, const Scope& scope);

  /// With their findings and triggers, where a record of the same backend has them.
  const std::vector<Discovery>& to_replay() const { return failures_; }

  /// Empty unless records name the file, and all are of another backend.
  std::string other_backend_of(const Discovery& failure) const;

 private:
  void recall(const RunRecord& other, const RunSettings& ours);

  std::vector<Discovery> failures_;
  /// By file.
  std::map<std::string, std::string> other_backends_;
};

}  // namespace tilecheck::cli
