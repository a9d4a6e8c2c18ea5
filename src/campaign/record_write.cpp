#include <filesystem>
#include <nlohmann/json.hpp>

#include "campaign/failure_json.hpp"
#include "campaign/model_json.hpp"
#include "campaign/record.hpp"
#include "campaign/run_settings.hpp"
#include "case/case_file.hpp"

namespace tilecheck {
namespace {

Json named_counts(Names names, std::span<const int64_t> counts) {
  Json json;
  for (size_t i = 0; i < names.size(); ++i) json[std::string(names[i])] = counts[i];
  return json;
}

template <class Enum>
Json names_taken(const Accepted<Enum>& accepted) {
  Json names = Json::array();
  for (size_t i = 0; i < names_of(Enum{}).size(); ++i) {
    if (accepted.has(static_cast<Enum>(i))) names.push_back(names_of(Enum{})[i]);
  }
  return names;
}

Json settings_record(const RunSettings& settings) {
  const Filters& filters = settings.filters;
  const Json filters_record{{"layouts", filters.layouts},
                            {"buffer_types", filters.buffer_types},
                            {"memory_layouts", filters.memory_layouts},
                            {"tile_aligned", filters.tile_aligned},
                            {"min_elements", filters.min_elements}};
  return {{"command", settings.command},
          {"seed", settings.seed},
          {"shard", settings.shard.number},
          {"shards", settings.shard.count},
          {"backend", settings.backend},
          {"python", settings.python},
          {"faults", settings.faults},
          {"properties", settings.properties},
          {"ops", settings.ops},
          {"dtypes", settings.dtypes},
          {"arch", settings.arch},
          {"max_steps", settings.max_steps},
          {"max_elements", settings.max_elements},
          {"filters", filters_record},
          {"op_files", settings.op_files},
          {"from", settings.from}};
}

Json options_record(const RunRecord& record) {
  Json json;
  if (record.cases) json["cases"] = *record.cases;
  if (record.seconds) json["time"] = *record.seconds;
  if (record.shrink_seconds) json["shrink_time"] = *record.shrink_seconds;
  if (record.timeout) json["timeout"] = *record.timeout;
  json["known"] = record.known;
  return json;
}

Json totals_record(const RunRecord& record) {
  const CampaignTotals& totals = record.totals;
  return {{"cases", totals.cases},
          {"refused", totals.refused},
          {"seconds", totals.seconds},
          {"cpu_seconds", record.cpu_seconds},
          {"properties", counts_json(totals.by_property)},
          {"known", counts_json(totals.known)},
          {"unconfirmed", counts_json(totals.unconfirmed)},
          {"setup_errors", counts_json(totals.setup_errors)},
          {"judged_calls", totals.judged_calls},
          {"unjudged_calls", totals.unjudged_calls},
          {"refusals", refusals_json(totals)},
          {"lost", totals.lost},
          {"call_hashes", totals.distinct_calls.smallest()}};
}

/// As much of it as tells which cells of the coverage table could be filled.
Json scope_record(const Scope& scope) {
  Json ops = Json::array();
  for (const Op op : scope.usable_built_in_ops()) ops.push_back(name_of(op));
  Json declared = Json::array();
  for (const Op op : scope.usable_ops()) {
    if (signature_of(op).declaration) declared.push_back(name_of(op));
  }
  return {{"external", scope.backend.external},
          {"ops", ops},
          {"declared_ops", declared},
          {"layouts", names_taken(scope.backend.layouts)},
          {"buffer_types", names_taken(scope.backend.buffer_types)},
          {"memory_layouts", names_taken(scope.backend.memory_layouts)}};
}

Json coverage_record(const Coverage& coverage) {
  Json json;
  for (const auto& [name, member] : kCoverageCounts) json[std::string(name)] = coverage.*member;
  json["dtypes"] = named_counts(kDTypeNames, coverage.dtypes);
  json["archs"] = named_counts(kArchNames, coverage.archs);
  for (size_t i = 0; i < Coverage::kPlacements; ++i)
    json["placements"].push_back(Coverage::placement_name(i));
  json["calls"] = Json::object();
  for (const auto& [op, counts] : coverage.calls)
    json[signature_of(op).declaration ? "declared_calls" : "calls"][std::string(name_of(op))] =
        counts;
  for (const auto& [op, count] : coverage.judged)
    json["judged_calls"][std::string(name_of(op))] = count;
  if (!coverage.kernel_lines.empty())
    json["kernel_lines"] = kernel_coverage_json(coverage.kernel_lines);
  if (!coverage.edges.empty()) json["edges"] = coverage.edges;
  const LoopCoverage& kernels = coverage.kernels;
  Json& loops = json["loops"];
  for (const auto& [name, member] : kLoopCoverageCounts) loops[std::string(name)] = kernels.*member;
  loops["applied"] = counts_json({kernels.accepted.begin(), kernels.accepted.end()});
  loops["rejected"] = counts_json({kernels.rejected.begin(), kernels.rejected.end()});
  return json;
}

Json failure_record(const Failure& failure) {
  const Finding& finding = failure.finding;
  Ints wrong;
  for (const ElementRun& run : finding.wrong) wrong.insert(wrong.end(), {run.first, run.count});
  Json json = finding_json(finding);
  json.update({{"op", finding.op}, {"detail", finding.detail}, {"wrong", wrong}});
  if (finding.symptom != Symptom::none) json["symptom"] = name_of(finding.symptom);
  if (failure.has_case()) json["case"] = json_of(failure.test_case);
  return json;
}

Json discovery_record(const Discovery& found) {
  Json json = failure_record(found.failure);
  json.update({{"label", found.label},
               {"property", found.property},
               {"seed", found.seed},
               {"seconds", found.seconds},
               {"count", found.count},
               {"also_in", found.also_in},
               {"needs", needs_json(found.trigger.needs)},
               {"assumed", needs_json(found.trigger.assumed)},
               {"whatever", found.trigger.any},
               {"shrunk", found.shrunk},
               {"file", found.file}});
  if (found.index) json["index"] = *found.index;
  if (!found.reproducer.empty()) json["reproducer"] = found.reproducer;
  if (found.first_seen) json["first_seen"] = failure_record(*found.first_seen);
  return json;
}

}  // namespace

std::string record_path(const std::string& folder, const RunSettings& settings) {
  return std::filesystem::path(folder) / kRecordFolder / (run_id(settings) + ".json");
}

std::string lock_path(const std::string& record_path) {
  return std::filesystem::path(record_path).replace_extension(".lock");
}

std::string record_text(const RunRecord& record) {
  Json progress{{"next_position", record.totals.next_position},
                {"finished", record.finished},
                {"disposable", record.disposable},
                {"updated", record.updated},
                {"fixed", Json::array()}};
  for (const Failure& failure : record.fixed) progress["fixed"].push_back(failure_record(failure));
  Json findings = Json::array();
  for (const Discovery& discovery : record.totals.discoveries)
    findings.push_back(discovery_record(discovery));
  return laid_out({{"record_version", kRecordVersion},
                   {"settings", settings_record(record.settings)},
                   {"options", options_record(record)},
                   {"progress", progress},
                   {"totals", totals_record(record)},
                   {"scope", scope_record(record.totals.scope)},
                   {"coverage", coverage_record(record.totals.coverage)},
                   {"model", model_json(record.totals.model)},
                   {"findings", findings}});
}

}  // namespace tilecheck
