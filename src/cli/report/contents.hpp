#pragma once

#include "cli/arguments.hpp"
#include "cli/campaign/campaign_record.hpp"

namespace tilecheck::cli {

/// How it is known what went wrong.
enum class Witness : uint8_t { record, simulator, none };

struct ReportedFinding {
  Discovery discovery;
  /// Empty if it has no file.
  std::string path;
  /// The backend and the faults that show it. They are someone else's text, and only for showing.
  Arguments arguments{};
  Witness witness = Witness::none;
  std::vector<std::string> other_files{};
};

/// A case file that tilecheck did not save, and that does not fail on the simulator.
struct OtherCase {
  std::string path;
  Case test_case;
  /// "pass", "refused: REASON" or "not run: REASON"
  std::string outcome;
};

struct ReportContents {
  std::string folder;
  CampaignFolder campaign;
  std::vector<ReportedFinding> findings{};
  std::vector<OtherCase> other_cases{};
};

/// Reads a folder. What no record tells of its cases is asked of the simulator. Throws InvalidInput
/// if it holds neither a record nor a case.
ReportContents read_report_contents(const std::string& folder);

}  // namespace tilecheck::cli
