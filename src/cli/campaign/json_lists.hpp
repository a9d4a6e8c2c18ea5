#pragma once

#include "case/case_file.hpp"
#include "case/json_document.hpp"
#include "properties/shrink/traits.hpp"

// JSON is slow to compile: include this from source files only.
namespace tilecheck::cli {

/// Keeps them in a vector or a set.
template <class Texts>
Texts read_texts(const JsonNode& node) {
  Texts texts;
  for (size_t i = 0; i < node.size(); ++i) texts.insert(texts.end(), node.item(i).text());
  return texts;
}

inline Case read_embedded_case(const JsonNode& node) {
  return parse_case(node.json().dump(), node.place());
}

/// Each trait has a list of values, or one. They may be spelt in any way that a case may.
inline Needs read_needs(const JsonNode& node) {
  node.allow_keys(kTraitNames);
  Needs needs;
  for (const auto& member : node.json().items()) {
    const JsonNode given = node[member.key()];
    const Names values = values_of_trait(member.key());
    const auto add = [&](const JsonNode& value) {
      const char* answer = value.json() == true ? "yes" : "no";
      const std::string text = value.json().is_boolean() ? answer : value.text();
      needs[member.key()].emplace(values[find_name(text, values, "value", value.place())]);
    };
    if (!given.json().is_array()) add(given);
    for (size_t i = 0; given.json().is_array() && i < given.size(); ++i) add(given.item(i));
    // An empty list must match nothing, and not everything.
    needs.try_emplace(member.key());
  }
  return needs;
}

}  // namespace tilecheck::cli
