#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "campaign/request.hpp"
#include "core/error.hpp"
#include "properties/engine/totals.hpp"

/// A run's record as a file, FOLDER/.campaign/ID.json. docs/campaigns.md has the format.
namespace tilecheck {

/// What makes a run that run, and no other. Lists hold proper names, sorted; empty means all.
struct RunSettings {
  /// "check" or "fuzz"
  std::string command = "check";
  uint64_t seed = 0;
  RunPart shard{};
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
  std::vector<std::string> op_files{};
  std::string from{};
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

inline constexpr std::string_view kRecordFolder = ".campaign";
/// Keys may be added without raising it: a reader passes over those that it does not know.
inline constexpr int64_t kRecordVersion = 1;

/// A record that must be neither read nor replaced.
class NewerRecord : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

std::string record_path(const std::string& folder, const RunSettings& settings);
/// The file that a process locks while it may write the record.
std::string lock_path(const std::string& record_path);
/// Sorted.
std::vector<std::string> record_paths(const std::string& folder);

std::string record_text(const RunRecord& record);
/// Throws InvalidInput or NewerRecord.
RunRecord read_record(const std::string& path);
/// Nothing for one that cannot be read.
std::optional<RunRecord> try_read_record(const std::string& path);

}  // namespace tilecheck
