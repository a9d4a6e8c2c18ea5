#include "core/terminal.hpp"
#include "report/html/sections.hpp"
#include "report/model_report.hpp"

namespace tilecheck {

Html model_section(const CallReports& model) {
  if (model.empty()) return {};
  Html rows;
  for (const auto& [file, report] : model) {
    Html verdict = report.verdict == "wrong" ? Html("<b>{}</b>", verdict_text(report))
                                             : Html("{}", clipped(verdict_text(report), 200));
    if (!report.ran_as.empty()) verdict += aside("ran as " + report.ran_as);
    const auto& broken = report.nearest_break;
    rows += Html("<tr><td>{}{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}{}</td></tr>\n",
                 report.call, aside(file), verdict, neighbours_text(report),
                 broken && report.verdict != "wrong"
                     ? Html("<b>{}</b>{}", broken->change, aside(broken->signature))
                     : Html(),
                 report.wasted_bytes > 0 ? grouped(report.wasted_bytes) : "",
                 report.waste.empty() ? Html() : aside(report.waste));
  }
  return Html("<h2>The model's calls</h2>\n<p>{}.</p>\n{}", model_tally(model),
              scrolling_table("index",
                              Html("<th>Call</th><th>Verdict</th><th>Neighbours</th><th>Nearest "
                                   "change that breaks it</th><th>Bytes wasted</th>"),
                              rows));
}

}  // namespace tilecheck
