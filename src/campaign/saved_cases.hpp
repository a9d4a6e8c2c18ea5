#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "campaign/record.hpp"

/// The failing cases that lie loose in a campaign folder, as SIGNATURE.json.
namespace tilecheck {

/// "found by values in case 5 of seed 1"
std::string origin_of(const Discovery& discovery);

bool same_but_for_note(Case first, const Case& second);
/// Whether the run replayed this case, and it passed.
bool has_fixed(const RunRecord& run, const Case& test_case);

/// For a finding of a declared op, a further line for its case's note: the error and the library.
std::string observation_of(const Finding& finding);
/// The case as it is saved, with a note that gives its signature and origin.
Case noted_case(const Discovery& discovery);

/// Writes the bytes under a name made from the signature, and gives that name. A file that holds
/// them already is used again. Throws HarnessError.
std::string save_failure(const std::string& folder, const Discovery& discovery,
                         std::string_view bytes);

bool names_unshrunk_case(std::string_view file);

struct SavedCases {
  /// With as much as names and notes tell: no message, trigger or count. An input that crashed a
  /// fuzzer has no case, as it is not safe to run.
  std::vector<Discovery> failures;
  /// On files that are named like ours, but cannot be read.
  std::vector<std::string> warnings;
};

/// Any other file is a user's, and is passed over. The names in `recorded` need not have our note.
SavedCases read_saved_cases(const std::string& folder, const std::set<std::string>& recorded = {});

/// The paths, with each folder replaced by the case files in and below it. Throws InvalidInput.
std::vector<std::string> case_files(const std::vector<std::string>& paths);

/// Empty for a discovery without a file.
std::string path_of(const std::string& folder, const Discovery& discovery);
bool file_is_there(const std::string& folder, const Discovery& discovery);

}  // namespace tilecheck
