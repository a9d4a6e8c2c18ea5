#include "case/json.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "case/limits.hpp"
#include "core/error.hpp"

namespace tilecheck {
namespace {

using nlohmann::json;

std::string from_utf16(std::string bytes, const std::string& file) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw InvalidInput(file, "save it as UTF-8");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) throw InvalidInput(file, "the file is not valid UTF-16");
  text.resize(text.size() - out_left);
  return text;
}

/// A first pass that keeps no values: it finds what the library's parser lets through or cannot
/// place.
class Scout : public json::json_sax_t {
 public:
  Scout(const std::string& text, std::string file)
      : text_(text), stream_(text), file_(std::move(file)) {}

  std::vector<size_t> find_step_lines() && {
    json::sax_parse(stream_, this, json::input_format_t::json, true, true);
    return std::move(step_lines_);
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(json::binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool start_object(size_t /*size*/) override {
    if (keys_.size() == 2 && in_steps_) {
      if (std::ssize(step_lines_) == limits::kSteps) {
        fail(fmt::format("more than the limit of {} steps", limits::kSteps));
      }
      step_lines_.push_back(line());
    }
    return open();
  }

  bool key(std::string& name) override {
    if (keys_.size() == 1) in_steps_ = name == "steps";
    if (!keys_.back().insert(name).second) fail("the key " + in_quotes(name) + " is given twice");
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const json::exception& error) override {
    // Python's json.dump writes these bare.
    const auto rest = std::string_view(text_).substr(std::min(position - 1, text_.size()));
    if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
      fail(R"(JSON has no bare NaN or Infinity: write "nan", "inf" or "-inf", in quotes)");
    std::string cause = error.what();
    const size_t detail = cause.find(" - ");
    cause.erase(0, detail != std::string::npos ? detail + 3 : cause.find("] ") + 2);
    fail("not valid JSON: " + cause.substr(0, 160));
  }

 private:
  bool open() {
    keys_.emplace_back();
    if (std::ssize(keys_) > limits::kNesting) {
      fail(fmt::format("nested deeper than the limit of {}", limits::kNesting));
    }
    return true;
  }

  bool close() {
    keys_.pop_back();
    return true;
  }

  size_t line() {
    const auto position =
        static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < position; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  [[noreturn]] void fail(const std::string& cause) {
    throw InvalidInput(fmt::format("{}:{}", file_, line()), cause);
  }

  const std::string& text_;
  std::istringstream stream_;
  std::string file_;
  std::vector<std::set<std::string>> keys_;
  std::vector<size_t> step_lines_;
  bool in_steps_ = false;
  size_t counted_ = 0;
  size_t line_ = 1;
};

/// Appends a value. With an `indent`, that of its own line, its lists of objects are broken.
void write(const Json& value, std::optional<size_t> indent, bool is_broken, std::string& text) {
  if (value.is_primitive())
    return void(text += value.dump(-1, ' ', false, Json::error_handler_t::replace));
  is_broken = is_broken || (indent && value.is_array() && !value.empty() && value[0].is_object());
  const std::string line = is_broken ? "\n" + std::string(*indent, ' ') : "";
  text += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += is_broken ? "," : ", ";
    if (is_broken) text += line + "  ";
    if (value.is_object()) text += one_line(item.key()) + ": ";
    // A step keeps to its line.
    if (!is_broken && value.contains("args")) indent.reset();
    write(*item, is_broken ? *indent + 2 : indent, false, text);
  }
  text += line + (value.is_array() ? ']' : '}');
}

}  // namespace

std::string utf8_of(std::string bytes, const std::string& file) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  return from_utf16(std::move(bytes), file);
}

JsonDocument parse_json(std::string_view bytes, const std::string& file) {
  const std::string text = utf8_of(std::string(bytes), file);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InvalidInput(file, "the file is empty");
  // The library would take one for the end of the text.
  if (text.find('\0') != std::string::npos)
    throw InvalidInput(file, "not JSON: it holds a NUL byte");
  std::vector<size_t> step_lines = Scout(text, file).find_step_lines();
  return {std::make_shared<const json>(json::parse(text, nullptr, true, true)),
          std::move(step_lines)};
}

JsonDocument parse_json_line(const std::string& line) {
  const auto value = std::make_shared<const json>(json::parse(line, nullptr, false));
  if (!value->is_object()) throw InvalidInput("", "expected a JSON object, not " + in_quotes(line));
  return {value};
}

bool JsonNode::is_list() const { return value_->is_array(); }
bool JsonNode::is_boolean() const { return value_->is_boolean(); }
bool JsonNode::is_text() const { return value_->is_string(); }
bool JsonNode::is_number() const { return value_->is_number(); }
bool JsonNode::is_integer() const { return value_->is_number_integer(); }
std::string JsonNode::dump() const { return value_->dump(); }

void JsonNode::fail(const std::string& cause) const { throw InvalidInput(place_, cause); }

void JsonNode::expected(std::string_view what) const {
  std::string got = value_->is_array() ? "a list" : "an object";
  if (value_->is_primitive()) got = value_->is_string() ? in_quotes(text()) : value_->dump();
  fail(fmt::format("expected {}, not {}", what, got));
}

std::vector<std::string> JsonNode::keys() const {
  if (!value_->is_object()) expected("an object");
  std::vector<std::string> names;
  for (const auto& entry : value_->items()) names.push_back(entry.key());
  return names;
}

void JsonNode::allow_keys(Names keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::count(keys, key) == 0) fail(unknown_name(key, keys, "key"));
  }
}

bool JsonNode::has(std::string_view key) const {
  if (!value_->is_object()) expected("an object");
  const auto found = value_->find(key);
  return found != value_->end() && !found->is_null();
}

JsonNode JsonNode::operator[](std::string_view key) const {
  if (!has(key)) fail(fmt::format("\"{}\" is missing", key));
  return {*value_->find(key), fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key)};
}

size_t JsonNode::size() const {
  if (!value_->is_array()) expected("a list");
  return value_->size();
}

JsonNode JsonNode::item(size_t index) const {
  return {value_->at(index), fmt::format("{}[{}]", place_, index)};
}

int64_t JsonNode::integer() const {
  if (value_->is_number_float()) {
    const auto real = value_->get<double>();
    if (real == std::trunc(real) && std::abs(real) <= 0x1p53) return static_cast<int64_t>(real);
  } else if (value_->is_number_unsigned() ? value_->get<uint64_t>() <= INT64_MAX
                                          : value_->is_number()) {
    return value_->get<int64_t>();
  }
  expected("a 64-bit integer");
}

uint64_t JsonNode::seed() const {
  if (value_->is_number_unsigned()) return value_->get<uint64_t>();
  if (integer() < 0) expected("a seed of 0 or more");
  return static_cast<uint64_t>(integer());
}

double JsonNode::number() const {
  if (value_->is_number()) return value_->get<double>();
  if (value_->is_string()) {
    std::string word = text();
    for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (word == "nan") return NAN;
    if (word == "inf" || word == "infinity") return INFINITY;
    if (word == "-inf" || word == "-infinity") return -INFINITY;
  }
  expected(R"(a number, "nan", "inf" or "-inf")");
}

bool JsonNode::boolean() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

const std::string& JsonNode::text() const {
  if (!value_->is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

std::string one_line(const Json& json) {
  std::string text;
  write(json, std::nullopt, false, text);
  return text;
}

std::string laid_out(const Json& json) {
  std::string text;
  write(json, 0, true, text);
  return text + "\n";
}

void print_json(const Json& json) { fmt::print("{}\n", one_line(json)); }

}  // namespace tilecheck
