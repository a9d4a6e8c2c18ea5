#pragma once

#include "cli/campaign/campaign_record.hpp"
#include "core/error.hpp"

/// A run's record as a file, FOLDER/.campaign/ID.json. docs/campaigns.md has the format.
namespace tilecheck::cli {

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

}  // namespace tilecheck::cli
