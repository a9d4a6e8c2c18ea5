#pragma once

#include <string>

namespace tilecheck::cli {

/// Each throws HarnessError, saying what to do, if the thing is not there.
std::string corpus_folder();
std::string fuzzer_path(const std::string& target);

}  // namespace tilecheck::cli
