#pragma once

#include <optional>

#include "properties/properties.hpp"

/// The properties as RapidCheck runs them. Its headers are slow to compile, so they stay behind
/// this one.
namespace tilecheck {

/// The case that RapidCheck draws for a property from a seed.
Case draw_case(const Property& property, const Scope& scope, uint64_t seed);

/// Checks `count` cases with RapidCheck's own loop, as the tests do. Gives its report on the first
/// failure, shrunk through `simpler_cases`.
std::optional<std::string> falsify(const Property& property, const Scope& scope, Backend& backend,
                                   uint64_t seed, int count);

/// Runs `count` command sequences on the allocator and its model, and reports likewise.
std::optional<std::string> falsify_allocator(uint64_t seed, int count);

}  // namespace tilecheck
