#include "model/trace_file.hpp"

#include <fmt/format.h>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "case/limits.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace tilecheck {
namespace {

using nlohmann::json;

/// A tensor's values may stand in a trace. They are passed over, and this is for all else.
constexpr int64_t kMostBytesOfARecord = 64 << 20;

/// Counts lines, and spells Python's bare Infinity and NaN as strings.
class TraceBytes : public std::streambuf {
 public:
  explicit TraceBytes(std::istream& source) : source_(source) {}

  int64_t line() const { return lines_before_ + std::count(eback(), gptr(), '\n'); }
  int64_t bytes_read() const { return bytes_before_ + (gptr() - eback()); }

 protected:
  int_type underflow() override {
    lines_before_ = line();
    bytes_before_ = bytes_read();
    text_.clear();
    std::array<char, 4096> chunk{};
    source_.read(chunk.data(), chunk.size());
    for (const char c : std::string_view(chunk.data(), source_.gcount())) add(c);
    if (source_.gcount() == 0 && std::exchange(has_sign_, false)) text_ += '-';
    setg(text_.data(), text_.data(), text_.data() + text_.size());
    if (text_.empty() && source_.gcount() > 0) return underflow();
    return text_.empty() ? traits_type::eof() : traits_type::to_int_type(text_[0]);
  }

 private:
  void add(char c) {
    if (letters_to_skip_ > 0) {
      --letters_to_skip_;
    } else if (in_string_) {
      in_string_ = is_escaped_ || c != '"';
      is_escaped_ = !is_escaped_ && c == '\\';
      text_ += c;
    } else if (c == 'I' || c == 'N') {
      text_ += c == 'N' ? R"("nan")"
                        : fmt::format(R"("{}inf")", std::exchange(has_sign_, false) ? "-" : "");
      letters_to_skip_ = c == 'N' ? 2 : 7;
    } else {
      if (std::exchange(has_sign_, c == '-')) text_ += '-';
      if (c != '-') text_ += c;
      in_string_ = c == '"';
    }
  }

  std::istream& source_;
  std::string text_;
  int64_t lines_before_ = 1;
  int64_t bytes_before_ = 0;
  int letters_to_skip_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
  bool has_sign_ = false;
};

class TraceReader {
 public:
  TraceReader(const std::string& path, std::istream& source,
              const std::function<void(TraceRecord)>& take)
      : path_(path), bytes_(source), take_(take) {}

  void read() {
    std::istream stream(&bytes_);
    json rest;
    try {
      rest = json::parse(
          stream,
          [this](int depth, Event event, json& value) { return keeps(depth, event, value); }, true,
          true);
    } catch (const json::exception& error) {
      const std::string cause = error.what();
      if (bytes_.bytes_read() == 0) throw InvalidInput(path_, "the file is empty");
      const bool is_within_a_value = cause.find("unexpected") == std::string::npos;
      if (cause.find("end of input") != std::string::npos ||
          (is_within_a_value && bytes_.sgetc() == EOF))
        fail("the file is cut short");
      fail("not valid JSON: " +
           cause.substr(std::min(cause.find(" - "), cause.size() - 3) + 3, 160));
    }
    if (rest.contains("operation_name")) return take_({"operation", "", rest.dump(), 1});
    if (!has_list_ && !(rest.is_array() && rest.empty()))
      throw InvalidInput(path_, rest.contains("steps")
                                    ? "this is a case already, for `replay` or `check --from`"
                                    : kForeign);
  }

 private:
  using Event = json::parse_event_t;
  static constexpr const char* kForeign =
      "this is neither a graph capture of TT-NN nor a file of its model tracer";

  [[noreturn]] void fail(const std::string& cause) const {
    throw InvalidInput(fmt::format("{}:{}", path_, bytes_.line()), cause);
  }

  /// Of the records that stand at this depth, if any do.
  std::string_view kind_at(int depth, const json& value) const {
    if (depth == 1 && is_a_list_)
      return value.contains("arguments") && !value.contains("node_type") ? "python_call" : "node";
    if (depth == 4 && keys_[1] == "operations" && keys_[3] == "configurations")
      return "configuration";
    if (depth != 2 || is_a_list_) return "";
    if (keys_[1] == "graph") return "node";
    if (keys_[1] == "devices") return "device";
    return keys_[1] == "calls" ? "operation" : "";
  }

  bool keeps(int depth, Event event, json& value) {
    if (depth >= limits::kNesting)
      fail(fmt::format("nested deeper than the limit of {}", limits::kNesting));
    if (depth == 0 && event == Event::array_start) is_a_list_ = true;
    if (event == Event::key) {
      keys_.at(depth) = value.get<std::string>();
      const bool is_a_list_of_records =
          depth == 1 && (value == "graph" || value == "operations" || value == "calls");
      has_list_ |= is_a_list_of_records;
      const bool is_wanted = depth > 1 ? value != "values"
                                       : is_a_list_of_records || value == "devices" ||
                                             value == "operation_name" || value == "args" ||
                                             value == "kwargs" || value == "steps";
      if (!is_wanted) skipped_depth_ = std::min(skipped_depth_, depth);
      if (is_wanted && depth <= skipped_depth_) skipped_depth_ = limits::kNesting;
      return is_wanted;
    }
    if (depth >= skipped_depth_) record_start_ = bytes_.bytes_read();
    if (bytes_.bytes_read() - record_start_ > kMostBytesOfARecord)
      fail(fmt::format("one call takes more than the limit of {} bytes", kMostBytesOfARecord));
    if (event == Event::object_start || event == Event::array_start) return true;
    const std::string_view kind = kind_at(depth, value);
    if (kind.empty()) return true;
    if (is_a_list_ && !has_list_ && !value.contains("node_type") && !value.contains("arguments"))
      fail(kForeign);
    has_list_ |= is_a_list_;
    take_({kind, depth == 4 ? keys_[2] : "", value.dump(), bytes_.line()});
    record_start_ = bytes_.bytes_read();
    return false;
  }

  const std::string& path_;
  TraceBytes bytes_;
  const std::function<void(TraceRecord)>& take_;
  /// The last at each depth.
  std::array<std::string, limits::kNesting> keys_{};
  /// From here down, what is being read is not kept.
  int skipped_depth_ = limits::kNesting;
  int64_t record_start_ = 0;
  bool is_a_list_ = false;
  bool has_list_ = false;
};

}  // namespace

void read_trace_file(const std::string& path, const std::function<void(TraceRecord)>& take) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InvalidInput(path, fmt::format("cannot read it: {}", std::strerror(errno)));
  if (file.peek() < 0xfe) return TraceReader(path, file, take).read();
  // UTF-16, as a Windows shell saves it.
  std::istringstream text(utf8_of(read_file(path, limits::kFileBytes), path));
  TraceReader(path, text, take).read();
}

}  // namespace tilecheck
