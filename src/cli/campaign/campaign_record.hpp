#pragma once

#include "cli/arguments.hpp"
#include "properties/campaign/shard.hpp"
#include "properties/campaign/totals.hpp"

/// What a campaign folder holds. All text in it is someone else's: show it, and never run it.
namespace tilecheck::cli {

/// What makes a run that run, and no other. Lists hold proper names, sorted; empty means all.
struct RunSettings {
  /// "check" or "fuzz"
  std::string command = "check";
  uint64_t seed = 0;
  Shard shard{};
  /// As given to --backend, or "own:PROGRAM" for a kernel author's program.
  std::string backend = "sim";
  std::string python = "python3";
  std::vector<std::string> faults{};
  /// For `fuzz`, the targets.
  std::vector<std::string> properties{};
  std::vector<std::string> ops{};
  std::vector<std::string> dtypes{};
  std::string arch{};
  int64_t max_steps = 0;
  int64_t max_elements = 0;
  Filters filters{};
};

struct RunRecord {
  RunSettings settings{};
  // Options that may change from one sitting to the next.
  std::optional<int64_t> cases{};
  std::optional<double> seconds{};
  std::optional<double> shrink_seconds{};
  std::optional<double> timeout{};
  std::string known{};

  bool finished = false;
  /// Nobody asked for this record, so it is not kept for long.
  bool disposable = false;
  /// Seconds since 1970.
  double updated = 0;
  double cpu_seconds = 0;
  CampaignTotals totals{};
  /// Saved failures that passed when this run replayed them.
  std::vector<Failure> fixed{};
  /// Where it was read from.
  std::string folder{};
};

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

}  // namespace tilecheck::cli
