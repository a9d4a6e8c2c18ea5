#pragma once

#include <span>
#include <string_view>

#include "properties/generate/choices.hpp"
#include "properties/generate/scope.hpp"
#include "properties/oracles/judge.hpp"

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
};

std::span<const Property> all_properties();

/// The properties that a campaign takes in turn, each as often as its weight. `names` may be empty
/// for all. Throws InvalidInput for an unknown name, or if none applies.
std::vector<const Property*> property_rotation(const std::vector<std::string>& names,
                                               const Scope& scope);

}  // namespace tilecheck
