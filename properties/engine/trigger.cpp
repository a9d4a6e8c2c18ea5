#include "properties/engine/trigger.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

namespace tilecheck {
namespace {

/// The one trait of `before` that has another value, if there is just one.
std::optional<std::string> sole_change(const Traits& before, const Traits& after) {
  std::optional<std::string> changed;
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end() || old->second == value) continue;
    if (changed) return std::nullopt;
    changed = name;
  }
  return changed;
}

struct Variant {
  std::string trait;
  std::string value;
  Case test_case;
};

/// One for each other value of a trait that can be reached with every other trait as it is.
std::vector<Variant> variants_of(const Failure& failure, const Traits& original) {
  std::vector<Variant> variants;
  std::set<std::pair<std::string, std::string>> reached;
  for (Case& candidate : world_of(failure.test_case).trait_variants(failure.test_case)) {
    // A trait matters only if the failure stays away without it.
    candidate.repeat = 3;
    Traits traits = traits_of({candidate, failure.finding});
    const std::optional<std::string> name = sole_change(original, traits);
    if (name && reached.emplace(*name, traits[*name]).second)
      variants.push_back({*name, traits[*name], std::move(candidate)});
  }
  return variants;
}

/// Whether a trait that could not be varied is taken to matter.
bool is_assumed(const std::string& trait, const Finding& finding) {
  if (trait == "symptom") return true;
  if (is_of_a_declared_op(finding)) return trait == "mixed_layouts";
  return finding.kind != FindingKind::crash &&
         (trait == "layout" || trait == "input_buffer" || trait == "result_buffer");
}

std::string spaced(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace

bool meets(const Traits& traits, const Needs& needs) {
  return std::ranges::all_of(needs, [&](const auto& need) {
    const auto trait = traits.find(need.first);
    return trait != traits.end() && need.second.contains(trait->second);
  });
}

Trigger find_trigger(const Failure& failure, Attempts& attempts, double seconds) {
  // With a failure that comes and goes, any trait would seem to matter.
  if (failure.test_case.is_elusive()) return {};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const Traits original = traits_of(failure);
  Needs failing;
  std::set<std::string> mattering;
  for (const Variant& variant : variants_of(failure, original)) {
    if (std::chrono::steady_clock::now() > deadline) break;
    const Attempts::Outcome& outcome = attempts.run(variant.test_case, failure.test_case);
    if (outcome.refused) continue;
    if (outcome.finding && outcome.finding->signature() == failure.finding.signature()) {
      failing[variant.trait].insert(variant.value);
    } else {
      mattering.insert(variant.trait);
    }
  }
  Trigger trigger;
  for (const auto& [name, value] : original) {
    if (mattering.contains(name)) {
      (trigger.needs[name] = failing[name]).insert(value);
    } else if (failing.contains(name)) {
      trigger.any.insert(name);
    } else if (is_assumed(name, failure.finding)) {
      trigger.assumed[name] = {value};
    }
  }
  return trigger;
}

std::string to_text(const Trigger& trigger) {
  std::vector<std::string> needs;
  for (const auto& [name, values] : trigger.needs) {
    if (values.contains("yes") || values.contains("no")) {
      needs.push_back((values.contains("no") ? "no " : "") + spaced(name));
    } else {
      needs.push_back(fmt::format("{} {}", spaced(name), fmt::join(values, " or ")));
    }
  }
  std::vector<std::string> parts;
  if (!needs.empty()) parts.push_back(fmt::format("needs {}", fmt::join(needs, ", ")));
  if (!trigger.any.empty())
    parts.push_back(spaced(fmt::format("whatever the {}", fmt::join(trigger.any, ", "))));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace tilecheck
