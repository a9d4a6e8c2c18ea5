#include <algorithm>
#include <sstream>

#include "case/case_file.hpp"
#include "report/html/sections.hpp"
#include "report/nki_source.hpp"

namespace tilecheck {
namespace {

constexpr size_t kLinesListed = 80;
constexpr size_t kLongestLine = 1000;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Html listing(const std::vector<std::string>& lines, std::optional<size_t> marked) {
  const size_t count = std::min(lines.size(), kLinesListed);
  const size_t first =
      std::min(std::max(marked.value_or(0), count / 2) - count / 2, lines.size() - count);
  bool is_whole = count == lines.size();
  Html text;
  for (size_t at = first; at < first + count; ++at) {
    is_whole = is_whole && lines[at].size() <= kLongestLine;
    text += Html("<span class='{}'>{}\n</span>", at == marked ? "at-fault" : "",
                 clipped(lines[at], kLongestLine));
  }
  return Html("<pre class='source'>{}</pre>\n", text) +
         (is_whole ? Html() : aside("This is cut short, and is not the whole case."));
}

}  // namespace

Html case_listing(const Case& test_case, std::optional<size_t> step) {
  const std::vector<std::string> lines = lines_of(to_json(test_case));
  if (test_case.world() == WorldKind::loops) {
    return Html("{}<details><summary>As a case file</summary>{}</details>\n",
                listing(lines_of(nki_function(test_case.loops().kernel)), {}), listing(lines, {}));
  }
  // A line for each step, and then two that close the list and the case.
  if (step) *step += lines.size() - 2 - test_case.ops().steps.size();
  return listing(lines, step);
}

}  // namespace tilecheck
