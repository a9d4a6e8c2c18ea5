#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

namespace tilecheck {

/// Bad usage or input: exit status 2.
class InvalidInput : public std::runtime_error {
 public:
  InvalidInput(const std::string& place, const std::string& cause)
      : std::runtime_error(place.empty() ? cause : place + ": " + cause) {}
};

/// The harness or a backend could not run: exit status 3.
class HarnessError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void broken_invariant(const char* what, std::source_location where);

/// Aborts. For our own invariants only, never for anything that input can cause.
inline void invariant(bool holds, const char* what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    broken_invariant(what, where);
}

}  // namespace tilecheck
