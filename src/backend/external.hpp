#pragma once

#include "backend/backend.hpp"

namespace tilecheck {

inline constexpr double kDefaultTimeout = 60;

/// A child process that speaks the protocol of docs/backends.md, and is restarted whenever it is
/// lost. `timeout` is the seconds that one reply may take in a small case. Throws HarnessError if
/// it cannot start.
std::unique_ptr<Backend> make_external(std::vector<std::string> command, double timeout);

}  // namespace tilecheck
