#pragma once

#include <map>
#include <string>
#include <vector>

#include "campaign/recorder.hpp"

namespace tilecheck {

/// The saved failures of a folder, for a run to replay first.
class EarlierFailures {
 public:
  /// Takes those within the run's scope that it has not recorded itself. Warns of broken files.
  EarlierFailures(Recorder& recorder, const Scope& scope);

  /// With their findings and triggers, where a record of the same backend has them.
  const std::vector<Discovery>& to_replay() const { return failures_; }

  /// One of them passes. It is fixed, if it was found on this backend. Gives a line to print.
  std::string note_pass(const Discovery& saved);
  const std::vector<Discovery>& fixed() const { return fixed_; }

 private:
  void recall(const RunRecord& other, const RunSettings& ours);

  Recorder& recorder_;
  std::vector<Discovery> failures_;
  std::vector<Discovery> fixed_;
  /// The backend of a record that has the file's case: this run's, if several do.
  std::map<std::string, std::string> found_on_;
};

}  // namespace tilecheck
