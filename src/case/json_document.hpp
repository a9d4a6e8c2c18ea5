#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "core/names.hpp"

// JSON is slow to compile: include this from source files only.
namespace tilecheck {

struct JsonDocument {
  nlohmann::json root;
  /// The line on which each object of the top-level "steps" begins.
  std::vector<size_t> step_lines;
};

/// Accepts comments, CRLF, and UTF-8 or UTF-16 with a byte-order mark. Rejects duplicate keys and
/// deep nesting. Throws InvalidInput, whose place begins with `file`.
JsonDocument parse_json(std::string_view bytes, const std::string& file);

/// A value with its place, so that every complaint can name it. Each accessor throws InvalidInput.
class JsonNode {
 public:
  JsonNode(const nlohmann::json& value, std::string place)
      : value_(&value), place_(std::move(place)) {}

  const nlohmann::json& json() const { return *value_; }
  const std::string& place() const { return place_; }
  [[noreturn]] void fail(const std::string& cause) const;

  /// Requires an object with no key but these.
  void allow_keys(Names keys) const;
  void allow_keys(std::initializer_list<std::string_view> keys) const { allow_keys(Names(keys)); }
  /// A null counts as left out.
  bool has(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;

  /// Requires a list.
  size_t size() const;
  JsonNode item(size_t index) const;

  int64_t integer() const;
  uint64_t seed() const;
  /// Also "nan", "inf" and "-inf", which JSON lacks.
  double number() const;
  bool boolean() const;
  const std::string& text() const;

  template <class Enum>
  Enum name(std::string_view what) const {
    return parse_name<Enum>(text(), what, place_);
  }

 private:
  [[noreturn]] void expected(std::string_view what) const;

  const nlohmann::json* value_;
  std::string place_;
};

}  // namespace tilecheck
