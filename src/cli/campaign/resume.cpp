#include "cli/campaign/resume.hpp"

#include <fmt/format.h>

#include "cli/campaign/record_file.hpp"
#include "cli/campaign/run_settings.hpp"
#include "cli/output/terminal.hpp"

namespace tilecheck::cli {
namespace {

bool extends(const Arguments& given, const RunRecord& run) {
  return (given.cases || given.seconds) &&
         (!given.cases || run.settings.shard.share_of(*given.cases) > run.totals.cases) &&
         (!given.seconds || *given.seconds > run.totals.seconds);
}

/// Runs of another seed, the other shards of a split, and last night's run merely share the folder.
bool could_be_meant(const Arguments& given, const RunRecord& record) {
  const RunSettings& run = record.settings;
  if (record.finished && !given.seed && !extends(given, record)) return false;
  if (run.command != "check" || (given.seed && *given.seed != run.seed)) return false;
  return !given.shard || given.shard->count != run.shard.count || *given.shard == run.shard;
}

/// The likeliest to be meant first: the latest of those that are unfinished.
std::vector<RunRecord> runs_to_resume(const Arguments& given, const std::string& folder) {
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

Arguments filled_in(Arguments given, const RunRecord& run) {
  const Arguments recorded = arguments_of(run);
  const auto take_if_unset = [&](auto... members) {
    const Arguments unset;
    ((given.*members = given.*members == unset.*members ? recorded.*members : given.*members), ...);
  };
  if (!given.cases && !given.seconds) take_if_unset(&Arguments::cases, &Arguments::seconds);
  take_if_unset(&Arguments::seed, &Arguments::shard, &Arguments::faults, &Arguments::properties,
                &Arguments::ops, &Arguments::dtypes, &Arguments::arch, &Arguments::max_steps,
                &Arguments::max_elements, &Arguments::known, &Arguments::shrink_seconds,
                &Arguments::timeout, &Arguments::filters);
  return given;
}

RunSettings settings_given(const Arguments& arguments) {
  return new_record(arguments, seed_of(arguments)).settings;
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

Arguments resumed_arguments(Arguments given) {
  const std::string folder = out_folder(given);
  if (given.seed) {
    // The run with just these settings comes first, and then no other record need be read.
    const std::string path = record_path(folder, settings_given(given));
    if (const auto run = try_read_record(path)) return filled_in(std::move(given), *run);
  }
  const std::vector<RunRecord> runs = runs_to_resume(given, folder);
  if (runs.empty()) return given;
  for (const RunRecord& run : runs) {
    Arguments arguments = filled_in(given, run);
    if (run_id(settings_given(arguments)) == run_id(run.settings)) return arguments;
  }
  explain_conflict(settings_given(filled_in(given, runs[0])), runs[0], folder);
}

}  // namespace tilecheck::cli
