#include "report/html/html.hpp"

#include "core/terminal.hpp"

namespace tilecheck {

std::string Html::escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string clipped(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  // Not within a character of UTF-8.
  while (bytes > 0 && (text[bytes] & 0xc0) == 0x80) --bytes;
  return fmt::format("{}\u2026", text.substr(0, bytes));
}

Html aside(std::string_view text) { return Html("<p class='aside'>{}</p>\n", text); }

Html fact_list(std::initializer_list<std::pair<std::string_view, std::string>> facts) {
  Html items;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) items += Html("<dt>{}</dt><dd>{}</dd>\n", name, clipped(value));
  }
  return Html("<dl>{}</dl>\n", items);
}

Html legend_entry(std::string_view kind, std::string_view meaning) {
  return Html("<span class='key'><i class='{}'></i>{}</span> ", kind, meaning);
}

Html svg(double width, double height, std::string_view summary, const Html& shapes) {
  return Html(
      "<div class='scroll'><svg role='img' aria-label='{2}' width='{0:.0f}' height='{1:.0f}' "
      "viewBox='0 0 {0:.0f} {1:.0f}'>\n{3}</svg></div>\n",
      width, height, summary, shapes);
}

Html scrolling_table(std::string_view kind, const Html& heading_cells, const Html& rows) {
  return Html(
      "<div class='scroll'><table class='{}'><thead><tr>{}</tr></thead>\n"
      "<tbody>{}</tbody></table></div>\n",
      kind, heading_cells, rows);
}

}  // namespace tilecheck
