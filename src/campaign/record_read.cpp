#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "campaign/failure_json.hpp"
#include "campaign/model_json.hpp"
#include "campaign/record.hpp"
#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "case/limits.hpp"
#include "core/files.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

/// Beyond any campaign, and low enough that the sums over a thousand records cannot overflow.
constexpr int64_t kLargestCount = int64_t{1} << 53;

int64_t read_count(const JsonNode& node, int64_t low = 0, int64_t high = kLargestCount) {
  const int64_t count = node.integer();
  if (count < low || count > high)
    node.fail(fmt::format("expected a number from {} to {}, not {}", low, high, count));
  return count;
}

double read_seconds(const JsonNode& node) {
  const double seconds = node.number();
  if (!std::isfinite(seconds) || seconds < 0) node.fail("expected a number of seconds");
  return seconds;
}

Counts read_counts(const JsonNode& node) {
  Counts counts;
  for (const std::string& name : node.keys()) counts[name] = read_count(node[name]);
  return counts;
}

template <class Enum>
std::vector<Enum> read_names(const JsonNode& node, std::string_view what) {
  return node.map([&](const JsonNode& item) { return item.name<Enum>(what); });
}

std::vector<std::string> read_texts(const JsonNode& node) { return node.map(&JsonNode::text); }

std::set<std::string> read_set(const JsonNode& node) {
  const std::vector<std::string> texts = read_texts(node);
  return {texts.begin(), texts.end()};
}

Filters read_filters(const JsonNode& node) {
  return {.layouts = read_texts(node["layouts"]),
          .buffer_types = read_texts(node["buffer_types"]),
          .memory_layouts = read_texts(node["memory_layouts"]),
          .tile_aligned = node["tile_aligned"].boolean(),
          .min_elements = read_count(node["min_elements"], 0, kMostGeneratedElements)};
}

RunSettings read_settings(const JsonNode& node) {
  const int64_t shards = read_count(node["shards"], 1, kMostShards);
  const std::string& command = node["command"].text();
  if (command != "check" && command != "fuzz") node["command"].fail("expected check or fuzz");
  return {
      .command = command,
      .seed = node["seed"].seed(),
      .shard = {read_count(node["shard"], 1, shards), shards},
      .backend = node["backend"].text(),
      .python = node["python"].text(),
      .faults = read_texts(node["faults"]),
      .properties = read_texts(node["properties"]),
      .ops = read_texts(node["ops"]),
      .dtypes = read_texts(node["dtypes"]),
      .arch = node["arch"].text(),
      .max_steps = read_count(node["max_steps"], 0, kMostGeneratedSteps),
      .max_elements = read_count(node["max_elements"], 1, kMostGeneratedElements),
      .filters = node.has("filters") ? read_filters(node["filters"]) : Filters{},
      .op_files = node.has("op_files") ? read_texts(node["op_files"]) : std::vector<std::string>{},
      .from = node.has("from") ? node["from"].text() : ""};
}

void read_options(const JsonNode& node, RunRecord& record) {
  if (node.has("cases")) record.cases = read_count(node["cases"], 0, kSaturated);
  for (const auto& [key, seconds] : {std::pair{"time", &record.seconds},
                                     {"shrink_time", &record.shrink_seconds},
                                     {"timeout", &record.timeout}}) {
    if (node.has(key)) *seconds = std::min(read_seconds(node[key]), 1e9);
  }
  record.known = node["known"].text();
}

void read_calls_and_refusals(const JsonNode& node, CampaignTotals& totals) {
  totals.judged_calls = read_count(node["judged_calls"]);
  totals.unjudged_calls = read_count(node["unjudged_calls"]);
  totals.lost = node["lost"].text();
  const JsonNode hashes = node["call_hashes"];
  for (size_t i = 0; i < hashes.size(); ++i)
    totals.distinct_calls.keep(read_count(hashes.item(i), 0, int64_t{1} << DistinctCount::kBits));
  for (size_t i = 0; i < node["refusals"].size(); ++i) {
    const JsonNode entry = node["refusals"].item(i);
    totals.add_refusals(
        {read_count(entry["count"]), entry["reason"].text(), read_embedded_case(entry["case"])});
  }
}

CampaignTotals read_totals(const JsonNode& node) {
  CampaignTotals totals{.cases = read_count(node["cases"]),
                        .refused = read_count(node["refused"]),
                        .seconds = read_seconds(node["seconds"]),
                        .known = read_counts(node["known"]),
                        .unconfirmed = read_counts(node["unconfirmed"]),
                        .setup_errors = read_counts(node["setup_errors"]),
                        .by_property = read_counts(node["properties"])};
  // The first records had none of these.
  if (node.has("judged_calls")) read_calls_and_refusals(node, totals);
  return totals;
}

Scope read_scope(const JsonNode& node) {
  std::vector<Op> ops = read_names<Op>(node["ops"], "op");
  for (size_t i = 0; node.has("declared_ops") && i < node["declared_ops"].size(); ++i)
    ops.push_back(stored_op(node["declared_ops"].item(i).text()));
  return {
      .backend = {.external = node["external"].boolean(),
                  .ops = {ops},
                  .layouts = {read_names<Layout>(node["layouts"], "layout")},
                  .buffer_types = {read_names<BufferType>(node["buffer_types"], "buffer type")},
                  .memory_layouts = {read_names<MemoryLayout>(node["memory_layouts"], "layout")}}};
}

LoopCoverage read_loop_coverage(const JsonNode& node) {
  LoopCoverage coverage;
  for (const auto& count : kLoopCoverageCounts)
    coverage.*count.member = read_count(node[count.name]);
  for (const auto& [key, counts] :
       {std::pair{"applied", &coverage.accepted}, {"rejected", &coverage.rejected}}) {
    for (const auto& [name, count] : read_counts(node[key]))
      (*counts)[name_of(parse_name<loops::TransformKind>(name, "transform", node.place()))] = count;
  }
  return coverage;
}

void read_calls(const JsonNode& node, Coverage& coverage) {
  std::vector<std::string> names(Coverage::kPlacements);
  for (size_t i = 0; i < names.size(); ++i) names[i] = Coverage::placement_name(i);
  std::vector<size_t> columns;
  for (const std::string& name : read_texts(node["placements"])) {
    columns.push_back(std::ranges::find(names, name) - names.begin());
    if (columns.back() == names.size()) node.fail("unknown placement " + in_quotes(name));
  }
  const auto read_row = [&](Op op, const JsonNode& row) {
    if (row.size() != columns.size()) row.fail("expected a count for each placement");
    for (size_t i = 0; i < columns.size(); ++i)
      coverage.calls[op].at(columns[i]) = read_count(row.item(i));
  };
  const JsonNode calls = node["calls"];
  calls.allow_keys(names_of(Op{}));
  for (const std::string& op : calls.keys())
    read_row(parse_name<Op>(op, "op", calls.place()), calls[op]);
  if (node.has("declared_calls")) {
    for (const std::string& op : node["declared_calls"].keys())
      read_row(stored_op(op), node["declared_calls"][op]);
  }
  if (!node.has("judged_calls")) return;
  for (const auto& [op, count] : read_counts(node["judged_calls"]))
    coverage.judged[stored_op(op)] = count;
}

Coverage read_coverage(const JsonNode& node) {
  Coverage coverage;
  for (const auto& count : kCoverageCounts) coverage.*count.member = read_count(node[count.name]);
  for (const auto& [name, count] : read_counts(node["dtypes"]))
    coverage.dtypes.at(find_name(name, kDTypeNames, "dtype", node.place())) = count;
  for (const auto& [name, count] : read_counts(node["archs"]))
    coverage.archs.at(find_name(name, kArchNames, "arch", node.place())) = count;
  read_calls(node, coverage);
  coverage.kernels = read_loop_coverage(node["loops"]);
  if (node.has("kernel_lines")) coverage.kernel_lines = read_kernel_coverage(node["kernel_lines"]);
  if (node.has("edges")) {
    for (const int64_t edge : node["edges"].map(&JsonNode::integer)) coverage.edges.insert(edge);
  }
  return coverage;
}

Failure read_failure(const JsonNode& node) {
  Failure failure;
  if (node.has("case")) failure.test_case = read_embedded_case(node["case"]);
  Finding& finding = failure.finding;
  finding.kind = node["kind"].name<FindingKind>("kind");
  for (const auto& [key, text] : {std::pair{"op", &finding.op},
                                  {"detail", &finding.detail},
                                  {"message", &finding.message},
                                  {"core", &finding.core},
                                  {"kernel", &finding.kernel},
                                  {"buffer", &finding.buffer},
                                  {"source", &finding.source},
                                  {"other_source", &finding.other_source},
                                  {"library", &finding.library}}) {
    if (node.has(key)) *text = node[key].text();
  }
  const Case& test_case = failure.test_case;
  const int64_t steps = test_case.world() == WorldKind::ops ? std::ssize(test_case.ops().steps) : 0;
  if (node.has("step")) finding.step = read_count(node["step"], 0, steps - 1);
  if (node.has("line")) finding.line = node["line"].integer();
  if (node.has("address")) finding.address = node["address"].integer();
  if (node.has("intermittent")) {
    const JsonNode rate = node["intermittent"];
    if (rate.size() != 2) rate.fail("expected [failures, runs]");
    finding.intermittent = {read_count(rate.item(0), 1), read_count(rate.item(1), 1)};
  }
  finding.lost_device = node.has("lost_device") && node["lost_device"].boolean();
  if (node.has("symptom")) finding.symptom = node["symptom"].name<Symptom>("symptom");
  const JsonNode wrong = node["wrong"];
  for (size_t i = 0; i + 1 < wrong.size(); i += 2)
    finding.wrong.push_back({read_count(wrong.item(i)), read_count(wrong.item(i + 1))});
  return failure;
}

Discovery read_discovery(const JsonNode& node) {
  const std::string& file = node["file"].text();
  if (file.starts_with('.') || file.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    node["file"].fail("expected the name of a file in the folder, not " + in_quotes(file));
  return {.failure = read_failure(node),
          .label = node["label"].text(),
          .property = node["property"].text(),
          .seed = node["seed"].seed(),
          .index = node.has("index") ? std::optional(read_count(node["index"])) : std::nullopt,
          .seconds = read_seconds(node["seconds"]),
          .count = read_count(node["count"]),
          .also_in = read_set(node["also_in"]),
          .trigger = {.needs = read_needs(node["needs"]),
                      .any = read_set(node["whatever"]),
                      .assumed = read_needs(node["assumed"])},
          .shrunk = node["shrunk"].boolean(),
          .file = file,
          .first_seen = node.has("first_seen") ? std::optional(read_failure(node["first_seen"]))
                                               : std::nullopt,
          .reproducer = node.has("reproducer") ? node["reproducer"].text() : ""};
}

}  // namespace

std::vector<std::string> record_paths(const std::string& folder) {
  return json_files_in(fs::path(folder) / kRecordFolder);
}

RunRecord read_record(const std::string& path) {
  const JsonDocument document = parse_json(read_file(path, limits::kFileBytes), path);
  const JsonNode root = document.root(path);
  if (const int64_t version = read_count(root["record_version"], 1); version > kRecordVersion) {
    throw NewerRecord(path, fmt::format("the record has version {}, and this tilecheck reads up to "
                                        "version {}; use a newer tilecheck",
                                        version, kRecordVersion));
  }
  const JsonNode progress = root["progress"];
  RunRecord record{.settings = read_settings(root["settings"]),
                   .finished = progress["finished"].boolean(),
                   .disposable = progress["disposable"].boolean(),
                   .updated = read_seconds(progress["updated"]),
                   .cpu_seconds = read_seconds(root["totals"]["cpu_seconds"]),
                   .totals = read_totals(root["totals"]),
                   .folder = fs::path(path).parent_path().parent_path()};
  read_options(root["options"], record);
  if (progress.has("fixed")) record.fixed = progress["fixed"].map(read_failure);
  CampaignTotals& totals = record.totals;
  totals.next_position =
      read_count(progress["next_position"], 0, kSaturated / record.settings.shard.count);
  totals.scope = read_scope(root["scope"]);
  totals.coverage = read_coverage(root["coverage"]);
  if (root.has("model")) totals.model = read_model(root["model"]);
  totals.discoveries = root["findings"].map(read_discovery);
  for (const Discovery& found : totals.discoveries) totals.failures[found.label] += found.count;
  return record;
}

std::optional<RunRecord> try_read_record(const std::string& path) {
  try {
    return read_record(path);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

}  // namespace tilecheck
