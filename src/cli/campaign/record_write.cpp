#include <filesystem>

#include "cli/campaign/record_file.hpp"
#include "cli/campaign/run_settings.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/summary.hpp"

namespace tilecheck::cli {
namespace {

JsonObject named_counts(Names names, std::span<const int64_t> counts) {
  JsonObject object;
  for (size_t i = 0; i < names.size(); ++i) object.add(names[i], counts[i]);
  return object;
}

template <class Enum>
std::vector<std::string> names_taken(const Accepted<Enum>& accepted) {
  std::vector<std::string> names;
  for (size_t i = 0; i < names_of(Enum{}).size(); ++i) {
    if (accepted.has(static_cast<Enum>(i))) names.emplace_back(names_of(Enum{})[i]);
  }
  return names;
}

JsonObject filters_record(const Filters& filters) {
  return JsonObject()
      .add_texts("layouts", filters.layouts)
      .add_texts("buffer_types", filters.buffer_types)
      .add_texts("memory_layouts", filters.memory_layouts)
      .add("tile_aligned", filters.tile_aligned)
      .add("min_elements", filters.min_elements);
}

JsonObject settings_record(const RunSettings& settings) {
  return JsonObject()
      .add("command", settings.command)
      .add("seed", settings.seed)
      .add("shard", settings.shard.number)
      .add("shards", settings.shard.count)
      .add("backend", settings.backend)
      .add("python", settings.python)
      .add_texts("faults", settings.faults)
      .add_texts("properties", settings.properties)
      .add_texts("ops", settings.ops)
      .add_texts("dtypes", settings.dtypes)
      .add("arch", settings.arch)
      .add("max_steps", settings.max_steps)
      .add("max_elements", settings.max_elements)
      .add("filters", filters_record(settings.filters));
}

JsonObject options_record(const RunRecord& record) {
  return JsonObject()
      .add("cases", record.cases)
      .add("time", record.seconds)
      .add("shrink_time", record.shrink_seconds)
      .add("timeout", record.timeout)
      .add("known", record.known);
}

JsonObject totals_record(const RunRecord& record) {
  const CampaignTotals& totals = record.totals;
  const std::set<int64_t>& hashes = totals.distinct_calls.smallest();
  return JsonObject()
      .add("cases", totals.cases)
      .add("refused", totals.refused)
      .add("seconds", totals.seconds)
      .add("cpu_seconds", record.cpu_seconds)
      .add("properties", counts_object(totals.by_property))
      .add("known", counts_object(totals.known))
      .add("unconfirmed", counts_object(totals.unconfirmed))
      .add("setup_errors", counts_object(totals.setup_errors))
      .add("judged_calls", totals.judged_calls)
      .add("unjudged_calls", totals.unjudged_calls)
      .add("refusals", refusals_json(totals))
      .add("lost", totals.lost)
      .add("call_hashes", Ints(hashes.begin(), hashes.end()));
}

/// As much of it as tells which cells of the coverage table could be filled.
JsonObject scope_record(const Scope& scope) {
  std::vector<std::string> ops;
  for (const Op op : scope.usable_ops()) ops.emplace_back(name_of(op));
  return JsonObject()
      .add("external", scope.backend.external)
      .add_texts("ops", ops)
      .add_texts("layouts", names_taken(scope.backend.layouts))
      .add_texts("buffer_types", names_taken(scope.backend.buffer_types))
      .add_texts("memory_layouts", names_taken(scope.backend.memory_layouts));
}

JsonObject loops_record(const LoopCoverage& coverage) {
  JsonObject object;
  for (const auto& count : kLoopCoverageCounts) object.add(count.name, coverage.*count.member);
  return object.add("applied", counts_object({coverage.accepted.begin(), coverage.accepted.end()}))
      .add("rejected", counts_object({coverage.rejected.begin(), coverage.rejected.end()}));
}

JsonObject coverage_record(const Coverage& coverage) {
  JsonObject object;
  for (const auto& count : kCoverageCounts) object.add(count.name, coverage.*count.member);
  std::vector<std::string> placements(Coverage::kPlacements);
  for (size_t i = 0; i < placements.size(); ++i) placements[i] = Coverage::placement_name(i);
  JsonObject calls;
  for (const Op op : device_ops()) {
    const auto& row = coverage.calls.at(static_cast<size_t>(op));
    if (std::ranges::max(row) > 0) calls.add(name_of(op), row);
  }
  return object.add("dtypes", named_counts(kDTypeNames, coverage.dtypes))
      .add("archs", named_counts(kArchNames, coverage.archs))
      .add_texts("placements", placements)
      .add("calls", calls)
      .add("loops", loops_record(coverage.kernels));
}

JsonObject failure_record(const Failure& failure) {
  const Finding& finding = failure.finding;
  std::vector<int64_t> wrong;
  for (const ElementRun& run : finding.wrong) wrong.insert(wrong.end(), {run.first, run.count});
  JsonObject object = finding_json(finding);
  object.add("op", finding.op).add("detail", finding.detail).add("wrong", wrong);
  if (failure.has_case()) object.add_raw("case", one_line_json(failure.test_case));
  return object;
}

JsonObject discovery_record(const Discovery& discovery) {
  JsonObject object = failure_record(discovery.failure);
  object.add("label", discovery.label)
      .add("property", discovery.property)
      .add("seed", discovery.seed)
      .add("index", discovery.index)
      .add("seconds", discovery.seconds)
      .add("count", discovery.count)
      .add_texts("also_in", discovery.also_in)
      .add("needs", needs_json(discovery.trigger.needs))
      .add("assumed", needs_json(discovery.trigger.assumed))
      .add_texts("whatever", discovery.trigger.any)
      .add("shrunk", discovery.shrunk)
      .add("file", discovery.file);
  if (discovery.first_seen) object.add("first_seen", failure_record(*discovery.first_seen));
  return object;
}

}  // namespace

std::string record_path(const std::string& folder, const RunSettings& settings) {
  return std::filesystem::path(folder) / kRecordFolder / (run_id(settings) + ".json");
}

std::string lock_path(const std::string& record_path) {
  return std::filesystem::path(record_path).replace_extension(".lock");
}

std::string record_text(const RunRecord& record) {
  std::vector<JsonObject> fixed;
  fixed.reserve(record.fixed.size());
  for (const Failure& failure : record.fixed) fixed.push_back(failure_record(failure));
  const JsonObject progress = JsonObject()
                                  .add("next_position", record.totals.next_position)
                                  .add("finished", record.finished)
                                  .add("disposable", record.disposable)
                                  .add("updated", record.updated)
                                  .add("fixed", fixed);
  std::string findings;
  for (const Discovery& discovery : record.totals.discoveries)
    findings += (findings.empty() ? "\n    " : ",\n    ") + discovery_record(discovery).str();
  return fmt::format(
      "{{\n  \"record_version\": {},\n  \"settings\": {},\n  \"options\": {},\n"
      "  \"progress\": {},\n  \"totals\": {},\n  \"scope\": {},\n  \"coverage\": {},\n"
      "  \"findings\": [{}]\n}}\n",
      kRecordVersion, settings_record(record.settings).str(), options_record(record).str(),
      progress.str(), totals_record(record).str(), scope_record(record.totals.scope).str(),
      coverage_record(record.totals.coverage).str(), findings);
}

}  // namespace tilecheck::cli
