#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tilecheck {

using Names = std::span<const std::string_view>;

/// An enum gets its spellings from an overload of `names_of`, in the order of its values.
template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(Enum{})[static_cast<size_t>(value)];
}

/// The position of `text` in `names`, ignoring letter case and TT-NN's prefixes and suffixes
/// ("ttnn.TILE_LAYOUT"). Throws InvalidInput at `place` with the nearest spelling.
size_t find_name(std::string_view text, Names names, std::string_view what,
                 const std::string& place);

template <class Enum>
Enum parse_name(std::string_view text, std::string_view what, const std::string& place) {
  return static_cast<Enum>(find_name(text, names_of(Enum{}), what, place));
}

/// The name that `text` may be a slip for, if one is near enough.
std::optional<std::string_view> near_name(std::string_view text, Names names);

/// `unknown key "shpe"; did you mean "shape"?`, with all the choices where they are few.
std::string unknown_name(std::string_view text, Names names, std::string_view what);

constexpr bool is_control(unsigned char c) { return c < 0x20 || c == 0x7f; }

/// Users' text in quotes: shortened, and with control characters escaped.
std::string in_quotes(std::string_view text);

/// Users' text as one word of a POSIX shell command.
std::string shell_word(std::string_view text);

}  // namespace tilecheck
