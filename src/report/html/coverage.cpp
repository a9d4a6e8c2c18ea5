#include <algorithm>
#include <cmath>

#include "core/terminal.hpp"
#include "report/html/sections.hpp"
#include "report/summary.hpp"

namespace tilecheck {
namespace {

Html call_cell(Op op, size_t placement, const CampaignTotals& totals, int64_t most) {
  if (!Coverage::is_possible(op, placement, totals.scope.backend)) return Html("<td></td>");
  const int64_t calls = totals.coverage.calls_of(op, placement);
  if (calls == 0) return Html("<td class='empty'>0</td>");
  const double heat = std::sqrt(static_cast<double>(calls) / static_cast<double>(most));
  return Html("<td class='heat-{:.0f}'>{}</td>", std::ceil(4 * heat), grouped(calls));
}

Html call_grid(const CampaignTotals& totals) {
  int64_t most = 0;
  for (const auto& [op, calls] : totals.coverage.calls)
    most = std::max(most, std::ranges::max(calls));
  Html memories("<th></th>");
  Html shardings("<th></th>");
  for (const std::string_view layout : kLayoutNames) {
    for (const std::string_view buffer : kBufferTypeNames) {
      memories += Html("<th colspan='{}'>{} {}</th>", kMemoryLayoutNames.size(), layout, buffer);
      for (const std::string_view name : kMemoryLayoutNames)
        shardings += Html("<th title='{}'>{}</th>", name, name.substr(0, 1));
    }
  }
  Html rows;
  for (const Op op : totals.scope.usable_ops()) {
    Html cells("<td>{}</td>", name_of(op));
    for (size_t placement = 0; placement < Coverage::kPlacements; ++placement)
      cells += call_cell(op, placement, totals, most);
    rows += Html("<tr>{}</tr>\n", cells);
  }
  return aside(
             "Calls of each op by its first input: interleaved, or height, width or block sharded. "
             "A red 0 was never reached. A blank cannot be run.") +
         scrolling_table("numbers calls", Html("{}</tr><tr>{}", memories, shardings), rows);
}

}  // namespace

Html coverage_section(const CampaignTotals& totals) {
  if (totals.cases == 0) return {};
  Html figures;
  for (const Row& row : coverage_figures(totals))
    figures += Html("<dt>{}</dt><dd>{}</dd>\n", row.at(0), clipped(row.at(1)));
  return Html("<h2 id='coverage'>Coverage</h2>\n<section class='card'><dl>{}</dl>{}</section>\n",
              figures, totals.coverage.ops > 0 ? call_grid(totals) : Html());
}

}  // namespace tilecheck
