#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "properties/engine/choices.hpp"
#include "properties/engine/scope.hpp"
#include "properties/engine/world.hpp"

namespace tilecheck {

/// A kind of case and the second run, if any, that it is compared with. Every other oracle judges
/// every case, whatever its property.
struct Property {
  std::string_view name;
  std::string_view summary{};
  /// Its share of a campaign.
  int weight = 0;
  /// Null for the allocator's model, which makes commands and not cases.
  Case (*generate)(Choices&, const Scope&) = nullptr;
  /// Why it cannot run within a scope, or nothing if it can.
  std::string (*obstacle)(const Scope&) = nullptr;
  std::vector<Twin> twins{};
  WorldKind world = WorldKind::ops;
};

std::span<const Property> all_properties();

/// The properties that a campaign takes in turn, each as often as its weight. `names` may be empty
/// for all. Throws InvalidInput for an unknown name, or if none applies.
std::vector<const Property*> property_rotation(const std::vector<std::string>& names,
                                               const Scope& scope);

/// Throws InvalidInput if no case keeps to the scope's filters.
Case generate_within(const Property& property, Choices& choices, const Scope& scope);

/// The case of a seed, as `check` draws it.
Case draw_case(const Property& property, const Scope& scope, uint64_t seed);

/// Checks `count` cases that RapidCheck generates, as the tests do. Gives a report on the first
/// failure, shrunk through `simpler_cases`.
std::optional<std::string> falsify(const Property& property, const Scope& scope, Backend& backend,
                                   uint64_t seed, int count);

/// Runs `count` command sequences on the allocator and its model, and reports likewise.
std::optional<std::string> falsify_allocator(uint64_t seed, int count);

}  // namespace tilecheck
