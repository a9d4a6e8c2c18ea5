// `report`: a campaign folder as one HTML page.

#include <filesystem>

#include "cli/campaign_record.hpp"
#include "cli/coverage_report.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {

ExitStatus report(const Arguments& arguments) {
  const std::string& folder = arguments.files.at(0);
  const CampaignFolder campaign = read_campaign({folder});
  std::string text = status_text(campaign.totals) + "\n\n";
  for (const CampaignFinding& finding : campaign.findings)
    text += ShownFinding(finding.discovery, folder, {}).brief_text();
  text += "\n" + coverage_text(campaign.totals, campaign.totals.scope);
  std::string page = "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>tilecheck</title>\n<pre>";
  for (const char c : printable(text))
    page += c == '<' || c == '&' ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  const std::string path = arguments.out.empty()
                               ? (std::filesystem::path(folder) / "report.html").string()
                               : arguments.out;
  if (!write_new_file(path, page + "</pre>\n"))
    throw InvalidInput("-o", path + " exists, and is left as it is; choose another name");
  if (arguments.json) {
    JsonObject().add("file", path).print();
  } else {
    say("wrote " + path + "\n");
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
