#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "campaign/folder.hpp"
#include "neuron/engines/engines.hpp"
#include "properties/engine/judge.hpp"

namespace tilecheck {

/// How it is known what went wrong.
enum class Witness : uint8_t { record, simulator, none };

struct ReportedFinding {
  Discovery discovery;
  /// Empty if it has no file.
  std::string path;
  /// The backend and the faults that show it. They are someone else's text, and only for showing.
  BackendChoice choice{};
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

struct Rerun {
  Verdict verdict;
  /// Of a loop kernel's last run, which is the one that failed.
  std::optional<loops::Collision> collision{};
};

/// Judges a case as `replay` would with these arguments, but only ever on the built-in simulator.
/// Nothing for another backend, a fault that is unknown here, or a case that would take long.
std::optional<Rerun> rerun_on_simulator(const Case& test_case, const BackendChoice& choice);

bool is_planted_fault(std::string_view name);

}  // namespace tilecheck
