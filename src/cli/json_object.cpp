#include "cli/json_object.hpp"

#include "case/case_file.hpp"

namespace tilecheck::cli {

JsonObject& JsonObject::add(std::string_view key, std::string_view text) {
  return add_raw(key, json_string(text));
}

JsonObject& JsonObject::add(std::string_view key, std::span<const int64_t> numbers) {
  return add_raw(key, to_text(numbers));
}

JsonObject& JsonObject::add(std::string_view key, const std::vector<JsonObject>& objects) {
  std::string list;
  for (const JsonObject& object : objects) list += (list.empty() ? "" : ", ") + object.str();
  return add_raw(key, "[" + list + "]");
}

JsonObject& JsonObject::add_raw(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}: {}", members_.empty() ? "" : ", ", json_string(key), json);
  return *this;
}

}  // namespace tilecheck::cli
