#include "core/terminal.hpp"

#include <fmt/color.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "core/names.hpp"

namespace tilecheck {
namespace {

constexpr double kLongestSilenceInLog = 600;

constexpr auto kVerdictColours = std::to_array<std::pair<std::string_view, fmt::terminal_color>>(
    {{"FAIL", fmt::terminal_color::red},
     {"FIXED", fmt::terminal_color::green},
     {"pass", fmt::terminal_color::green},
     {"refused", fmt::terminal_color::yellow},
     {"known", fmt::terminal_color::yellow},
     {"unconfirmed", fmt::terminal_color::yellow},
     {"error", fmt::terminal_color::red},
     {"invalid:", fmt::terminal_color::red},
     {"tilecheck:", fmt::terminal_color::yellow}});

bool live_line_is_shown = false;

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_escapes(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && environment_value("TERM") != "dumb";
}

void put(std::string_view text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void clear_live_line() {
  if (std::exchange(live_line_is_shown, false)) put("\r\033[K", stderr);
}

/// The bytes of the printable character that starts the text, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return !is_control(lead) || lead == '\n' || lead == '\t' ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  // Below these lie the C1 controls and the overlong forms.
  constexpr std::array<char32_t, 3> kLeast{0xa0, 0x800, 0x10000};
  const bool is_character =
      code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) && code != 0xfffe && code != 0xffff;
  return code >= kLeast.at(length - 2) && is_character ? length : 0;
}

std::string with_coloured_verdict(std::string_view line) {
  const size_t start = std::min(line.find_first_not_of(' '), line.size());
  const std::string_view word = line.substr(start, line.find(' ', start) - start);
  for (const auto& [verdict, colour] : kVerdictColours) {
    if (word != verdict) continue;
    return fmt::format("{}{}{}", line.substr(0, start),
                       fmt::format(fmt::emphasis::bold | fmt::fg(colour), "{}", word),
                       line.substr(start + word.size()));
  }
  return std::string(line);
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

void say(std::string_view lines, std::FILE* stream) {
  clear_live_line();
  const std::string plain = printable(lines);
  if (!takes_escapes(stream) || !environment_value("NO_COLOR").empty()) return put(plain, stream);
  std::string coloured;
  for (std::string_view rest = plain; !rest.empty();) {
    const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    coloured += with_coloured_verdict(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  put(coloured, stream);
}

void warn(std::string_view message) {
  std::fflush(stdout);
  say(fmt::format("tilecheck: {}\n", message), stderr);
}

ProgressLine::~ProgressLine() { clear_live_line(); }

void ProgressLine::show(std::string_view status, double seconds) {
  if (takes_escapes(stderr)) {
    // A line that wraps could not be drawn over.
    put("\r\033[K" + printable(status).substr(0, terminal_columns() - 1), stderr);
    live_line_is_shown = true;
  } else if (seconds >= next_in_log_) {
    say(fmt::format("{}\n", status), stderr);
    next_in_log_ = seconds + std::min(seconds, kLongestSilenceInLog);
  }
}

std::string table(const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const bool left = i < alignment.size() && alignment[i] == 'l';
      line += left ? fmt::format("{:<{}}  ", row[i], widths[i])
                   : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string grouped(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  while (!text.empty()) {
    const size_t length = std::min(text.find('\n'), text.size());
    result += fmt::format("{}{}\n", indent, text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return result;
}

}  // namespace tilecheck
