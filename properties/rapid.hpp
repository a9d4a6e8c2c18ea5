#pragma once

#include <rapidcheck.h>

#include <functional>
#include <mutex>

#include "properties/engine/property.hpp"

namespace tilecheck {

/// With the limits that suit one of RapidCheck's sizes.
Scope at_size(Scope scope, int size);

/// RapidCheck makes the tape that `generate` draws from, and gives it the size, from 0 to 100. It
/// shrinks a case through those of `simpler_cases` that `keeps` accepts.
rc::Gen<Case> cases_from(std::function<Case(Choices&, int size)> generate,
                         std::function<bool(const Case&)> keeps);

/// The property's cases, from one small op to all that the scope allows.
rc::Gen<Case> cases_of(const Property& property, const Scope& scope);

/// RapidCheck keeps a running generator's state in globals, so threads must take turns.
inline std::mutex rapidcheck_turn;

/// As `rc::check`, which takes its seed from the environment and prints. `problem_with` gives
/// nothing for a value that passes. The sizes rise to the largest.
template <class T, class Test>
std::optional<std::string> failure_report(const rc::Gen<T>& values, const Test& problem_with,
                                          uint64_t seed, int count) {
  const std::scoped_lock lock(rapidcheck_turn);
  rc::Random random(seed);
  const auto fails = [&](const T& value) { return problem_with(value).has_value(); };
  for (int i = 1; i <= count; ++i) {
    const rc::Shrinkable<T> drawn = values(random.split(), rc::kNominalSize * i / count);
    if (!fails(drawn.value())) continue;
    const T least = rc::shrinkable::findLocalMin(drawn, fails).first;
    return problem_with(least);
  }
  return std::nullopt;
}

}  // namespace tilecheck
