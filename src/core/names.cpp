#include "core/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

#include "core/error.hpp"

namespace tilecheck {
namespace {

constexpr size_t kLongestShown = 80;

std::string plain_spelling(std::string_view text) {
  std::string lower;
  for (const unsigned char c : text) lower += static_cast<char>(std::tolower(c));
  lower.erase(lower.find_last_not_of(' ') + 1);
  lower.erase(0, lower.find_first_not_of(' '));
  for (const std::string_view prefix :
       {"ttnn.", "experimental.", "datatype.", "layout.", "buffertype.", "tensormemorylayout.",
        "shardorientation.", "unaryoptype.", "device.", "arch."}) {
    if (lower.starts_with(prefix)) lower.erase(0, prefix.size());
  }
  if (lower == "tile_layout" || lower == "row_major_layout") lower.erase(lower.rfind('_'));
  return lower;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

size_t find_name(std::string_view text, Names names, std::string_view what,
                 const std::string& place) {
  auto found = std::ranges::find(names, plain_spelling(text));
  if (found == names.end()) found = std::ranges::find(names, text);
  if (found == names.end()) throw InvalidInput(place, unknown_name(text, names, what));
  return static_cast<size_t>(found - names.begin());
}

std::optional<std::string_view> near_name(std::string_view text, Names names) {
  if (names.empty()) return std::nullopt;
  const std::string plain = plain_spelling(text.substr(0, kLongestShown));
  const auto nearest =
      std::ranges::min(names, {}, [&](auto name) { return edit_distance(plain, name); });
  // Swapping two letters takes two edits, which is much for a short word.
  const size_t allowed = std::ranges::is_permutation(plain, nearest) ? 2 : (plain.size() + 1) / 3;
  if (edit_distance(plain, nearest) <= std::max<size_t>(allowed, 1)) return nearest;
  const auto begun = std::ranges::find_if(
      names, [&](auto name) { return plain.size() > 2 && name.starts_with(plain); });
  return begun == names.end() ? std::nullopt : std::optional(*begun);
}

std::string unknown_name(std::string_view text, Names names, std::string_view what) {
  std::string message = fmt::format("unknown {} {}", what, in_quotes(text));
  if (names.empty()) return message;
  if (const auto near = near_name(text, names))
    message += fmt::format("; did you mean {}?", in_quotes(*near));
  if (names.size() <= 12) {
    message += fmt::format(" (choices: {})", fmt::join(names, ", "));
  }
  return message;
}

std::string in_quotes(std::string_view text) {
  std::string shown = "\"";
  for (const unsigned char c : text.substr(0, kLongestShown)) {
    if (is_control(c)) {
      shown += fmt::format("\\x{:02x}", c);
    } else {
      shown += static_cast<char>(c);
    }
  }
  return shown + (text.size() > kLongestShown ? "...\"" : "\"");
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./:,=+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace tilecheck
