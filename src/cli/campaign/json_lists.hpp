#pragma once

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

inline Needs read_needs(const JsonNode& node) {
  node.allow_keys(kTraitNames);
  Needs needs;
  for (const auto& member : node.json().items())
    needs[member.key()] = read_texts<std::set<std::string>>(node[member.key()]);
  return needs;
}

}  // namespace tilecheck::cli
