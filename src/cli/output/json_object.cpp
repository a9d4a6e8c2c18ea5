#include "cli/output/json_object.hpp"

#include "case/json_string.hpp"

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

JsonObject& JsonObject::add_texts(std::string_view key, const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + json_string(text);
  return add_raw(key, "[" + list + "]");
}

JsonObject& JsonObject::add_raw(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}: {}", members_.empty() ? "" : ", ", json_string(key), json);
  return *this;
}

JsonObject counts_object(const std::map<std::string, int64_t>& counts) {
  // Names that differ only in bytes that are not UTF-8 would become one key, given twice.
  std::map<std::string, std::pair<std::string_view, int64_t>> by_key;
  for (const auto& [name, count] : counts)
    by_key.try_emplace(json_string(name), name, 0).first->second.second += count;
  JsonObject object;
  for (const auto& [key, entry] : by_key) object.add(entry.first, entry.second);
  return object;
}

}  // namespace tilecheck::cli
