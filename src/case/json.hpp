#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/names.hpp"

namespace tilecheck {

/// A value with its place, so that every complaint can name it. Each accessor throws InvalidInput.
class JsonNode {
 public:
  JsonNode(const nlohmann::json& value, std::string place)
      : value_(&value), place_(std::move(place)) {}

  const std::string& place() const { return place_; }
  [[noreturn]] void fail(const std::string& cause) const;

  bool is_list() const;
  bool is_boolean() const;
  bool is_text() const;
  bool is_number() const;
  /// Written without a point.
  bool is_integer() const;
  std::string dump() const;

  /// Requires an object.
  std::vector<std::string> keys() const;
  /// Requires an object with no key but these.
  void allow_keys(Names keys) const;
  void allow_keys(std::initializer_list<std::string_view> keys) const { allow_keys(Names(keys)); }
  /// A null counts as left out.
  bool has(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;

  /// Requires a list.
  size_t size() const;
  JsonNode item(size_t index) const;
  /// What `read` makes of each item of a list.
  template <class Read>
  auto map(const Read& read) const {
    std::vector<std::remove_cvref_t<std::invoke_result_t<Read, JsonNode>>> items;
    for (size_t i = 0, count = size(); i < count; ++i) items.push_back(std::invoke(read, item(i)));
    return items;
  }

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

struct JsonDocument {
  std::shared_ptr<const nlohmann::json> value;
  /// The line on which each object of the top-level "steps" begins.
  std::vector<size_t> step_lines{};

  JsonNode root(std::string place) const { return {*value, std::move(place)}; }
};

/// UTF-16 with a byte-order mark is converted. Throws InvalidInput.
std::string utf8_of(std::string bytes, const std::string& file);
/// Accepts comments, CRLF, and UTF-8 or UTF-16 with a byte-order mark. Rejects duplicate keys and
/// deep nesting. Throws InvalidInput, whose place begins with `file`.
JsonDocument parse_json(std::string_view bytes, const std::string& file);
/// A message from another process, which must be one object. Throws InvalidInput.
JsonDocument parse_json_line(const std::string& line);

/// All JSON is written by way of this. It is slow to compile, so only source files include
/// <nlohmann/json.hpp>.
using Json = nlohmann::ordered_json;

/// With a space after each comma and colon. Bytes that are not UTF-8 become U+FFFD.
std::string one_line(const Json& json);
/// For a file: a line for each member of the object, and for each object in a list.
std::string laid_out(const Json& json);
/// One line on standard output.
void print_json(const Json& json);

}  // namespace tilecheck
