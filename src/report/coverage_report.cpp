#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "campaign/failure_json.hpp"
#include "case/declaration.hpp"
#include "core/terminal.hpp"
#include "report/presenter.hpp"
#include "report/summary.hpp"

namespace tilecheck {
namespace {

double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string cell(int64_t count) {
  if (count >= 1'000'000) return fmt::format("{}M", count / 1'000'000);
  return count >= 1000 ? fmt::format("{}k", count / 1000) : std::to_string(count);
}

std::string shares(Names names, std::span<const int64_t> counts) {
  int64_t total = 0;
  for (const int64_t count : counts) total += count;
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (counts[i] > 0)
      text += fmt::format("{}{} {:.0f}%", text.empty() ? "" : ", ", names[i],
                          100 * ratio(counts[i], total));
  }
  return text;
}

int64_t empty_cells(const Coverage& coverage, const Scope& scope) {
  int64_t count = 0;
  for (const Op op : scope.usable_ops()) {
    for (size_t placement = 0; placement < Coverage::kPlacements; ++placement) {
      count += Coverage::is_possible(op, placement, scope.backend) &&
                       coverage.calls_of(op, placement) == 0
                   ? 1
                   : 0;
    }
  }
  return count;
}

/// The declared ops that were asked for, and that the backend does not take.
std::vector<std::string_view> skipped_ops(const Scope& scope) {
  std::vector<std::string_view> names;
  for (const Op op : device_ops()) {
    const bool is_chosen = scope.ops.empty() || std::ranges::count(scope.ops, op) > 0;
    if (declaration_of(op) != nullptr && is_loaded(op) && !is_recorded(op) && is_chosen &&
        !scope.backend.takes(op))
      names.push_back(name_of(op));
  }
  return names;
}

std::string call_table(const Coverage& coverage, const Scope& scope) {
  constexpr const char* kRow = "  {:27}{:4}\n";
  std::string text = "Calls by first input: interleaved, or height, width, block or ND sharded\n";
  text += fmt::format(kRow, "",
                      "| row_major dram     | row_major l1       | tile dram          | tile l1");
  text += fmt::format(
      kRow, "",
      "|   i   h   w   b   n|   i   h   w   b   n|   i   h   w   b   n|   i   h   w   b   n");
  // The whole catalogue would fill ten screens, so there a family gets a line.
  constexpr size_t kMostOpsListed = 80;
  const std::vector<Op> usable = scope.usable_ops();
  std::vector<std::pair<std::string, std::vector<Op>>> lines;
  for (const Op op : usable) {
    const bool is_joined = usable.size() > kMostOpsListed && signature_of(op).declaration;
    const std::string name =
        is_joined ? fmt::format("family {}", family_of(op)) : std::string(name_of(op));
    if (lines.empty() || lines.back().first != name) lines.emplace_back(name, std::vector<Op>{});
    lines.back().second.push_back(op);
  }
  for (const auto& [name, ops] : lines) {
    const Op op = ops[0];
    std::string cells;
    for (size_t placement = 0; placement < Coverage::kPlacements; ++placement) {
      int64_t count = 0;
      for (const Op each : ops) count += coverage.calls_of(each, placement);
      cells += fmt::format("{}{:>4}", placement % kMemoryLayoutNames.size() == 0 ? "|" : "",
                           Coverage::is_possible(op, placement, scope.backend) ? cell(count) : "-");
    }
    text += fmt::format(kRow, name, cells);
  }
  return text;
}

}  // namespace

std::vector<Row> coverage_figures(const CampaignTotals& totals) {
  const Scope& scope = totals.scope;
  const Coverage& coverage = totals.coverage;
  const auto percent = [&](int64_t count) { return 100 * ratio(count, coverage.cases); };
  std::string properties;
  for (const auto& [name, count] : totals.by_property)
    properties += fmt::format("{}{} {}", properties.empty() ? "" : ", ", name, grouped(count));
  std::vector<Row> rows{{"properties", properties}};
  if (coverage.cases > 0) {
    // An external backend has no counters, and need not tell its page sizes.
    const bool counted_inside = !scope.backend.external;
    const std::string padded =
        counted_inside ? fmt::format("padded pages {:.0f}%, ", percent(coverage.padded_pages)) : "";
    rows.push_back({"mean case", fmt::format("{:.1f} ops on {} input elements",
                                             ratio(coverage.ops, coverage.cases),
                                             grouped(coverage.input_elements / coverage.cases))});
    rows.push_back(
        {"cases with",
         fmt::format("shards on several cores {:.0f}%, {}a trace {:.0f}%, two queues {:.0f}%",
                     percent(coverage.sharded_over_cores), padded, percent(coverage.traced),
                     percent(coverage.two_queues))});
    if (counted_inside)
      rows.push_back({"programs", fmt::format("{} run, {} cache hits", grouped(coverage.programs),
                                              grouped(coverage.cache_hits))});
    rows.push_back({"dtypes", shares(kDTypeNames, coverage.dtypes)});
    rows.push_back({"chips", shares(kArchNames, coverage.archs)});
  }
  for (const Row& row : coverage_rows(coverage.kernels)) rows.push_back(row);
  if (const size_t declared = scope.usable_ops().size() - scope.usable_built_in_ops().size();
      declared > 1)
    rows.push_back({"declared ops",
                    fmt::format("{} of {} have a judged call", coverage.judged.size(), declared)});
  if (const std::vector<std::string_view> skipped = skipped_ops(scope); !skipped.empty()) {
    constexpr size_t kMostNamed = 8;
    rows.push_back(
        {"skipped",
         fmt::format(
             "{} that {} lacks or the filters leave out: {}{}", counted(std::ssize(skipped), "op"),
             scope.backend.name,
             fmt::join(std::span(skipped).first(std::min(skipped.size(), kMostNamed)), ", "),
             skipped.size() > kMostNamed ? ", ..." : "")});
  }
  if (!coverage.kernel_lines.empty())
    rows.push_back({"real kernels", kernel_coverage_text(coverage.kernel_lines)});
  if (!coverage.edges.empty())
    rows.push_back({"edges", grouped(std::ssize(coverage.edges)) + " of the backend's code"});
  if (coverage.ops > 0) rows.push_back({"empty cells", grouped(empty_cells(coverage, scope))});
  return rows;
}

std::string coverage_text(const CampaignTotals& totals) {
  return (totals.coverage.ops > 0 ? call_table(totals.coverage, totals.scope) + "\n" : "") +
         table(coverage_figures(totals), "ll", "  ");
}

Json coverage_json(const CampaignTotals& totals) {
  const Coverage& coverage = totals.coverage;
  Counts judged;
  for (const auto& [op, count] : coverage.judged) judged[std::string(name_of(op))] = count;
  return {{"properties", counts_json(totals.by_property)},
          {"mean_elements", ratio(coverage.input_elements, coverage.cases)},
          {"mean_ops", ratio(coverage.ops, coverage.cases)},
          {"sharded_over_cores", ratio(coverage.sharded_over_cores, coverage.cases)},
          {"padded_pages", ratio(coverage.padded_pages, coverage.cases)},
          {"cache_hits", coverage.cache_hits},
          {"loops", coverage_json(coverage.kernels)},
          {"empty_cells", empty_cells(coverage, totals.scope)},
          {"judged_declared_calls", counts_json(judged)},
          {"skipped_ops", skipped_ops(totals.scope)},
          {"edges", coverage.edges.size()},
          {"kernel_lines", kernel_coverage_json(coverage.kernel_lines)}};
}

}  // namespace tilecheck
