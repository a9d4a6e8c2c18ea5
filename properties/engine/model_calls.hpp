#pragma once

#include <map>
#include <optional>
#include <string>

#include "case/case.hpp"

namespace tilecheck {

/// One of the cases that `check --from` starts from.
struct ModelCall {
  std::string file;
  Case test_case;
  /// In words and in bytes, if it pads heavily or leaves cores idle.
  std::string waste{};
  int64_t wasted_bytes = 0;
};

/// What a search has learnt of such a call.
struct CallReport {
  struct Break {
    /// The nearest has the least.
    int64_t distance;
    std::string change;
    std::string signature;
  };

  /// Its op and its inputs.
  std::string call{};
  /// "right", "wrong", "sanitized", "unjudged", "refused", or empty if it has not run.
  std::string verdict{};
  /// The finding's signature, or the reason.
  std::string detail{};
  /// How the call that ran differs from the model's.
  std::string ran_as{};
  int64_t neighbours = 0;
  int64_t refused_neighbours = 0;
  std::optional<Break> nearest_break{};
  std::string waste{};
  int64_t wasted_bytes = 0;

  void add(const CallReport& other);
};

/// By file.
using CallReports = std::map<std::string, CallReport>;

}  // namespace tilecheck
