#pragma once

#include <string>

namespace tilecheck {

/// Each throws HarnessError, saying what to do, if the thing is not there.
std::string seed_folder(const std::string& target);
std::string fuzzer_path(const std::string& target);
std::string chip_file(const std::string& name);

bool fuzzers_are_built();

/// Puts our Python package, and nothing else, first on children's PYTHONPATH. Call it
/// before any thread starts.
void offer_python_package();

}  // namespace tilecheck
