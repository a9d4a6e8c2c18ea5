#pragma once

#include <optional>
#include <string>
#include <vector>

#include "campaign/record.hpp"

/// What a campaign folder holds. All text in it is someone else's: show it, and never run it.
namespace tilecheck {

/// One group of failures over all runs, shown by the one with the lowest index.
struct CampaignFinding {
  /// Its count and `also_in` are those of the whole group. Its file, if it names one, is there.
  /// Without a run only the case and the signature are known: the message is empty.
  Discovery discovery;
  /// The place in `CampaignFolder::runs` of the run that found it, unless no record names it.
  std::optional<size_t> run{};
  std::string folder{};
  /// The paths of other saved cases with its signature that no record names.
  std::vector<std::string> other_files{};

  /// Empty if it has no file.
  std::string path() const;
};

struct CampaignFolder {
  /// Each once, ordered by seed and shard.
  std::vector<RunRecord> runs;
  /// The sums, with the union of the scopes: what `coverage_text` takes. It has no discoveries.
  CampaignTotals totals;
  double cpu_seconds = 0;
  std::vector<CampaignFinding> findings;
  /// Sentences on shards that are missing, unfinished or overlapping, and on files passed over.
  std::vector<std::string> warnings;
};

/// Joins the folders' records, and the saved cases that have none. Throws InvalidInput for a path
/// that is no folder, or a record that is broken or of a newer version.
CampaignFolder read_campaign(const std::vector<std::string>& folders);

/// Copies the runs of several folders into `out`, with one case for each finding. Gives what `out`
/// then holds, with the warnings on what was given.
CampaignFolder merge_campaigns(const std::vector<std::string>& folders, const std::string& out);

// The steps of `read_campaign`.

/// One finding for each group, shown by its best member. Those that a later run fixed are left out.
std::vector<CampaignFinding> grouped_findings(std::vector<CampaignFinding> findings,
                                              const std::vector<RunRecord>& runs);
/// Sentences on shards that are missing, unfinished or counted twice.
std::vector<std::string> gaps_in(const std::vector<RunRecord>& runs);

}  // namespace tilecheck
