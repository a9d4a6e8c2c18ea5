#include <fmt/format.h>

#include <filesystem>

#include "core/files.hpp"
#include "core/random.hpp"
#include "report/html/sections.hpp"
#include "report/reports.hpp"

namespace tilecheck {
namespace {

constexpr uintmax_t kLargestPage = 256 << 20;

// CMake turns page.css into a string literal.
constexpr std::string_view kStyle =
#include "report/html/page.css.inc"
    ;

constexpr std::string_view kPageHead = R"html(<html lang='en'><head>
<meta charset='utf-8'>
<meta http-equiv='Content-Security-Policy'
  content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name='viewport' content='width=device-width, initial-scale=1'>
)html";

/// The first line of a page. Its checksum of the rest tells our page from a user's edit of it.
std::string seal_of(std::string_view rest) {
  return fmt::format(
      "<!DOCTYPE html><!-- `tilecheck report` replaces this page, unless it is edited. {:016x} "
      "-->\n",
      stable_hash(rest));
}

/// Whether a file is a page of ours, of any version, that nobody has edited.
bool is_untouched_report_page(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored)) ||
      fs::file_size(path, ignored) > kLargestPage)
    return false;
  const std::string page = read_file(path, kLargestPage);
  return page.starts_with(seal_of(std::string_view(page).substr(page.find('\n') + 1)));
}

/// Cards, until there are as many as a browser and a reader can take.
struct CardPile {
  Html html{};
  size_t count = 0;

  bool is_full() const { return count == 100 || html.str().size() > (2 << 20); }
  void add(const Html& card) {
    html += card;
    ++count;
  }
  Html note_on_the_rest(size_t all) const {
    if (count == all) return {};
    return aside(fmt::format("Only the first {} of {} are shown in full.", count, all));
  }
};

Html findings_section(const std::vector<ReportedFinding>& findings) {
  if (findings.empty()) return {};
  CardPile cards;
  while (cards.count < findings.size() && !cards.is_full())
    cards.add(finding_card(findings[cards.count], cards.count + 1));
  return Html("<h2>Findings</h2>\n{}{}{}", cards.note_on_the_rest(findings.size()),
              findings.size() > 1 ? finding_index(findings, cards.count) : Html(), cards.html);
}

Html other_cases_section(const std::vector<OtherCase>& cases) {
  if (cases.empty()) return {};
  CardPile cards;
  while (cards.count < cases.size() && !cards.is_full())
    cards.add(other_case_card(cases[cards.count]));
  return Html("<h2>Cases with no finding on the simulator</h2>\n{}{}",
              cards.note_on_the_rest(cases.size()), cards.html);
}

}  // namespace

void write_report(const std::string& folder, const std::string& path) {
  const ReportContents contents = read_report_contents(folder);
  const Html body =
      overview(contents) + model_section(contents.campaign.totals.model) +
      findings_section(contents.findings) + other_cases_section(contents.other_cases) +
      (contents.campaign.totals.model.empty() ? coverage_section(contents.campaign.totals)
                                              : Html());
  const Html rest("<title>{} in {} - tilecheck</title>\n</head><body>\n{}</body></html>\n",
                  report_verdict(contents), contents.folder, body);
  const std::string sealed =
      fmt::format("{}<style>\n{}</style>\n{}", kPageHead, kStyle, rest.str());
  const std::string page = seal_of(sealed) + sealed;
  if (is_untouched_report_page(path)) return replace_file(path, page);
  if (!write_new_file(path, page))
    throw InvalidInput(
        path, "is not a page as tilecheck wrote it, and is left as it is; name another with -o");
}

}  // namespace tilecheck
