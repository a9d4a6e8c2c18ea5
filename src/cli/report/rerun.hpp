#pragma once

#include "cli/arguments.hpp"
#include "loops/collision.hpp"
#include "properties/oracles/judge.hpp"

namespace tilecheck::cli {

struct Rerun {
  Verdict verdict;
  /// Of a loop kernel's last run, which is the one that failed.
  std::optional<loops::Collision> collision{};
};

/// Judges a case as `replay` would with these arguments, but only ever on the built-in simulator.
/// Nothing for another backend, a fault that is unknown here, or a case that would take long.
std::optional<Rerun> rerun_on_simulator(const Case& test_case, const Arguments& arguments);

bool is_planted_fault(std::string_view name);

}  // namespace tilecheck::cli
