#pragma once

#include <optional>
#include <string>

namespace tilecheck {

/// Each throws HarnessError, saying what to do, if the thing is not there.
std::string seed_folder(const std::string& target);
std::string fuzzer_path(const std::string& target);
std::string chip_file(const std::string& name);

/// The list of known failures of this name, such as "ttnn-0.81.1", if one is shipped.
std::optional<std::string> shipped_known_file(const std::string& name);

/// Runs the same command line in the copy of the command whose simulator counts its edges, and
/// never returns, unless this is that copy or there is none.
void become_instrumented(char** argv);

/// Puts our Python package, and nothing else, first on children's PYTHONPATH. Call it
/// before any thread starts.
void offer_python_package();

}  // namespace tilecheck
