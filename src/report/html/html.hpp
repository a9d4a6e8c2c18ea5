#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace tilecheck {

/// Markup. It is made only from literals in our source, with every string put into them escaped, so
/// nothing that a case or a backend says can become a tag.
class Html {
  static std::string escaped(std::string_view text);

  template <class T>
  using Field = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;

  template <class T>
  static Field<T> field(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, Html>) {
      return value.markup_;
    } else {
      return escaped(value);
    }
  }

 public:
  Html() = default;

  /// As fmt::format. A field is Html, a number or text, and stands between tags or within quotes.
  template <class... Values>
  explicit Html(fmt::format_string<Field<Values>...> literal, const Values&... values)
      : markup_(fmt::format(literal, field(values)...)) {}

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) {
    first += second;
    return first;
  }

  bool empty() const { return markup_.empty(); }
  const std::string& str() const { return markup_; }

 private:
  std::string markup_;
};

/// The text's beginning, and an ellipsis if there is more.
std::string clipped(std::string_view text, size_t bytes = 1000);

/// A paragraph in small print.
Html aside(std::string_view text);

/// Names and their values, leaving out the empty ones.
Html fact_list(std::initializer_list<std::pair<std::string_view, std::string>> facts);

/// An entry of a legend: a swatch of the style that `kind` names, and what it means.
Html legend_entry(std::string_view kind, std::string_view meaning);

/// A picture of this size in pixels. `summary` is for screen readers.
Html svg(double width, double height, std::string_view summary, const Html& shapes);

/// A table that scrolls sideways on a narrow screen.
Html scrolling_table(std::string_view kind, const Html& heading_cells, const Html& rows);

}  // namespace tilecheck
