#include "campaign/earlier_failures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/record.hpp"
#include "campaign/saved_cases.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

bool is_within(const Case& test_case, const Scope& scope, const RunSettings& settings) {
  const auto& properties = settings.properties;
  const auto names_loops = std::ranges::count(properties, "loops");
  if (test_case.world() == WorldKind::loops)
    return scope.ops.empty() && !scope.arch && (properties.empty() || names_loops > 0);
  if (scope.neuron_core || (names_loops > 0 && properties.size() == 1)) return false;
  if (scope.arch && *scope.arch != test_case.ops().device.arch) return false;
  const auto calls_an_op = [&](const Step& step) {
    return std::ranges::count(scope.ops, step.op) > 0;
  };
  const auto has_a_dtype = [&](const PlannedTensor& tensor) {
    return scope.dtypes.has(tensor.type.dtype);
  };
  return (scope.ops.empty() || std::ranges::any_of(test_case.ops().steps, calls_an_op)) &&
         std::ranges::any_of(test_case.plan().tensors, has_a_dtype);
}

}  // namespace

EarlierFailures::EarlierFailures(Recorder& recorder, const Scope& scope) : recorder_(recorder) {
  const std::string& folder = recorder.folder();
  const RunRecord& run = recorder.record();
  for (const Discovery& own : run.totals.discoveries) found_on_[own.file] = run.settings.backend;
  // Most folders hold no case, and then their records need not be read.
  if (json_files_in(folder).empty()) return;
  std::vector<RunRecord> others;
  std::set<std::string> recorded;
  for (const std::string& path : record_paths(folder)) {
    std::optional<RunRecord> other = try_read_record(path);
    if (!other) continue;
    for (const Discovery& found : other->totals.discoveries) recorded.insert(found.file);
    others.push_back(std::move(*other));
  }
  SavedCases saved = read_saved_cases(folder, recorded);
  for (const std::string& warning : saved.warnings) warn(warning);
  for (Discovery& failure : saved.failures) {
    if (failure.has_case() && is_within(failure.failure.test_case, scope, run.settings) &&
        std::ranges::count(run.totals.discoveries, failure.file, &Discovery::file) == 0)
      failures_.push_back(std::move(failure));
  }
  for (const RunRecord& other : others) recall(other, run.settings);
}

void EarlierFailures::recall(const RunRecord& other, const RunSettings& ours) {
  const RunSettings& theirs = other.settings;
  const auto attribute = [&](const std::string& file) {
    if (std::string& backend = found_on_[file]; backend != ours.backend) backend = theirs.backend;
  };
  for (const Discovery& saved : failures_) {
    if (has_fixed(other, saved.failure.test_case)) attribute(saved.file);
  }
  for (const Discovery& recorded : other.totals.discoveries) {
    const auto saved = std::ranges::find(failures_, recorded.file, &Discovery::file);
    if (saved == failures_.end()) continue;
    attribute(recorded.file);
    if (theirs.backend != ours.backend) continue;
    // The file may have been edited since, and `fuzz` works out no trigger.
    if (!same_but_for_note(saved->failure.test_case, recorded.failure.test_case) ||
        theirs.faults != ours.faults || theirs.command != ours.command)
      continue;
    saved->failure.finding = recorded.failure.finding;
    saved->trigger = recorded.trigger;
    saved->first_seen = recorded.first_seen;
  }
}

std::string EarlierFailures::note_pass(const Discovery& saved) {
  const std::string path = path_of(recorder_.folder(), saved);
  const std::string& backend = found_on_[saved.file];
  if (backend.empty())
    return fmt::format("pass {}; no record says which backend it was found on\n", path);
  if (backend != recorder_.record().settings.backend)
    return fmt::format("pass {}, which was found on {}\n", path, backend);
  if (saved.was_seen_only_once())
    return fmt::format("pass {}, which has failed only once, so that shows no fix\n", path);
  fixed_.push_back(saved);
  recorder_.note_fixed(saved.failure);
  const int64_t runs = saved.failure.test_case.repeat;
  return fmt::format("FIXED {}: {} now passes{}, and can be deleted\n", saved.label, path,
                     runs > 1 ? fmt::format(" {} times in a row", runs) : "");
}

}  // namespace tilecheck
