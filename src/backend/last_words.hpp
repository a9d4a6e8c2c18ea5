#pragma once

#include <string>

namespace tilecheck {

/// The lines of a dead process's standard error that tell why: the last few that are not routine
/// logging, and of a backtrace only its top.
std::string last_words(const std::string& errors);

/// The start of the last line that is no frame of a backtrace, for a signature. It has no numbers,
/// as those change when a case shrinks.
std::string gist_of(const std::string& words);

}  // namespace tilecheck
