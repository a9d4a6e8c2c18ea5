// `report`: a folder as one HTML page.

#include <filesystem>

#include "cli/commands.hpp"
#include "cli/output/json_object.hpp"
#include "cli/output/terminal.hpp"
#include "cli/report/cards.hpp"
#include "cli/report/coverage.hpp"
#include "cli/report/overview.hpp"
#include "cli/report/page.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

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

ExitStatus report(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.files.at(0);
  const ReportContents contents = read_report_contents(folder);
  const std::string page = report_page(
      fmt::format("{} in {} - tilecheck", report_verdict(contents), contents.folder),
      overview(contents) + findings_section(contents.findings) +
          other_cases_section(contents.other_cases) + coverage_section(contents.campaign.totals));

  const std::string path =
      arguments.out.empty() ? (folder / "report.html").string() : arguments.out;
  if (is_untouched_report_page(path)) {
    replace_file(path, page);
  } else if (!write_new_file(path, page)) {
    throw InvalidInput(path,
                       "is not a page as tilecheck wrote it, and is left as it is; "
                       "name another with -o");
  }
  if (arguments.json) {
    JsonObject().add("file", path).print();
  } else {
    say("wrote " + path + "\n");
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
