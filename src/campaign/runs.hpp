#pragma once

#include <functional>
#include <string>
#include <vector>

#include "campaign/known.hpp"
#include "campaign/record.hpp"

namespace tilecheck {

/// Is told what a run finds, as it goes.
struct RunObserver {
  /// `is_old` is for a failure that was saved earlier, and still fails.
  std::function<void(const Discovery&, bool is_old)> found;
  /// Lines on a saved case that passes.
  std::function<void(const std::string&)> passed;
  /// `seconds` is the time that this process has spent, and `done` runs from 0 to 1.
  std::function<void(const CampaignTotals&, double seconds, double done)> progressed;
  /// Gives `Discovery::reproducer`.
  std::function<std::string(const Discovery&)> reproducer{};
};

struct RunOutcome {
  RunRecord record;
  /// Why it is not all saved, or nothing.
  std::string unsaved{};
  /// False if the backend never started. The folder then stays as it was.
  bool has_run = true;
  /// Saved failures that now pass.
  std::vector<Discovery> fixed{};
  KnownFailures known{""};
};

/// A run of `check`, recorded in its folder.
RunOutcome run_check(const RunRequest& request, const RunObserver& observer);

/// The same, guided by what its cases show. `seeds` are folders of cases.
RunOutcome run_guided(const RunRequest& request, const std::vector<std::string>& targets,
                      const std::vector<std::string>& seeds, const RunObserver& observer);

/// Turns what the libFuzzer programs stop on into findings. `seeds` are folders of cases.
RunOutcome run_fuzzers(const RunRequest& request, const std::vector<std::string>& targets,
                       const std::vector<std::string>& seeds, const RunObserver& observer);

}  // namespace tilecheck
