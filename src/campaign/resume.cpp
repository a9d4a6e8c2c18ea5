#include <fmt/format.h>

#include <algorithm>

#include "campaign/record.hpp"
#include "campaign/run_settings.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

bool extends(const RunRequest& given, const RunRecord& run) {
  return (given.cases || given.seconds) &&
         (!given.cases || run.settings.shard.share_of(*given.cases) > run.totals.cases) &&
         (!given.seconds || *given.seconds > run.totals.seconds);
}

/// Runs of another seed, the other shards of a split, and last night's run merely share the folder.
bool could_be_meant(const RunRequest& given, const RunRecord& record) {
  const RunSettings& run = record.settings;
  if (record.finished && !given.seed && !extends(given, record)) return false;
  if (run.command != "check" || (given.seed && *given.seed != run.seed)) return false;
  return !given.shard || given.shard->count != run.shard.count || *given.shard == run.shard;
}

/// The likeliest to be meant first: the latest of those that are unfinished.
std::vector<RunRecord> runs_to_resume(const RunRequest& given, const std::string& folder) {
  std::vector<RunRecord> runs;
  for (const std::string& path : record_paths(folder)) {
    try {
      RunRecord run = read_record(path);
      if (could_be_meant(given, run)) runs.push_back(std::move(run));
    } catch (const NewerRecord&) {
      throw;
    } catch (const InvalidInput& error) {
      warn(fmt::format("passing over {}", error.what()));
    }
  }
  std::ranges::sort(runs, {},
                    [](const RunRecord& run) { return std::pair{run.finished, -run.updated}; });
  return runs;
}

RunRequest filled_in(RunRequest given, const RunRecord& run) {
  const RunRequest recorded = request_of(run);
  const auto take_if_unset = [&](auto... members) {
    const RunRequest unset;
    ((given.*members = given.*members == unset.*members ? recorded.*members : given.*members), ...);
  };
  if (!given.cases && !given.seconds) take_if_unset(&RunRequest::cases, &RunRequest::seconds);
  take_if_unset(&RunRequest::seed, &RunRequest::shard, &RunRequest::faults, &RunRequest::properties,
                &RunRequest::ops, &RunRequest::dtypes, &RunRequest::arch, &RunRequest::max_steps,
                &RunRequest::max_elements, &RunRequest::known, &RunRequest::shrink_seconds,
                &RunRequest::timeout, &RunRequest::filters, &RunRequest::from);
  return given;
}

RunSettings settings_given(const RunRequest& request) {
  return new_record(request, seed_of(request)).settings;
}

[[noreturn]] void explain_conflict(const RunSettings& wanted, const RunRecord& run,
                                   const std::string& folder) {
  throw InvalidInput(
      "--resume",
      fmt::format("the run in {} has {}, and this command has {}.\nTo start another run, leave out "
                  "--resume or choose another --seed or --out. To go on with that one, read this "
                  "command and run it:\n  {}",
                  folder, options_apart(run.settings, wanted), options_apart(wanted, run.settings),
                  resume_command(run, folder)));
}

}  // namespace

RunRequest resumed_request(RunRequest given) {
  const std::string folder = out_folder(given);
  if (given.seed) {
    // The run with just these settings comes first, and then no other record need be read.
    const std::string path = record_path(folder, settings_given(given));
    if (const auto run = try_read_record(path)) return filled_in(std::move(given), *run);
  }
  const std::vector<RunRecord> runs = runs_to_resume(given, folder);
  if (runs.empty()) return given;
  for (const RunRecord& run : runs) {
    RunRequest request = filled_in(given, run);
    if (run_id(settings_given(request)) == run_id(run.settings)) return request;
  }
  explain_conflict(settings_given(filled_in(given, runs[0])), runs[0], folder);
}

}  // namespace tilecheck
