#pragma once

#include <fmt/format.h>

#include "backend/backend.hpp"

namespace tilecheck {

struct RunLimit {
  const char* what;
  int64_t amount;
  int64_t most;
};

/// The refusal for the first limit that a case exceeds.
inline std::optional<Refusal> refusal_over(std::initializer_list<RunLimit> limits) {
  for (const auto& [what, amount, most] : limits) {
    if (amount > most) {
      return Refusal{std::nullopt, fmt::format("a run is limited to {} {}, and this one has {}",
                                               most, what, amount)};
    }
  }
  return std::nullopt;
}

}  // namespace tilecheck
