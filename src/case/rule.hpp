#pragma once

#include <fmt/format.h>

#include <string>

#include "core/error.hpp"

namespace tilecheck {

/// A rule of the format or of an op that a step breaks. `key` is the attribute at fault.
struct BrokenRule : InvalidInput {
  using InvalidInput::InvalidInput;
};

template <class... Args>
[[noreturn]] void reject(const char* key, fmt::format_string<Args...> cause, Args&&... args) {
  throw BrokenRule(key, fmt::format(cause, std::forward<Args>(args)...));
}

}  // namespace tilecheck
