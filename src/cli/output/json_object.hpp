#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tilecheck::cli {

/// One object of a command's --json output, with its keys in the order that they are added.
class JsonObject {
 public:
  JsonObject& add(std::string_view key, std::string_view text);
  JsonObject& add(std::string_view key, std::span<const int64_t> numbers);
  JsonObject& add(std::string_view key, const JsonObject& object) {
    return add_raw(key, object.str());
  }
  JsonObject& add(std::string_view key, const std::vector<JsonObject>& objects);
  template <class Number>
    requires std::is_arithmetic_v<Number>
  JsonObject& add(std::string_view key, Number number) {
    return add_raw(key, fmt::format("{}", number));
  }
  /// Leaves the key out if there is no number.
  template <class Number>
  JsonObject& add(std::string_view key, const std::optional<Number>& number) {
    return number ? add(key, *number) : *this;
  }
  JsonObject& add_texts(std::string_view key, const std::vector<std::string>& texts);
  JsonObject& add_texts(std::string_view key, const std::set<std::string>& texts) {
    return add_texts(key, std::vector(texts.begin(), texts.end()));
  }
  JsonObject& add_raw(std::string_view key, std::string_view json);

  std::string str() const { return "{" + members_ + "}"; }
  void print() const { fmt::print("{}\n", str()); }

 private:
  std::string members_;
};

JsonObject counts_object(const std::map<std::string, int64_t>& counts);

}  // namespace tilecheck::cli
