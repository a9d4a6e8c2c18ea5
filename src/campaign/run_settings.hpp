#pragma once

#include <map>
#include <string>

#include "campaign/record.hpp"

/// Between the command line and a run's record.
namespace tilecheck {

/// --seed, or else a new one.
uint64_t seed_of(const RunRequest& request);
/// Throws InvalidInput for an unknown name, as the next does.
Scope scope_of(const RunRequest& request);

/// The record of a `check` that has not begun.
RunRecord new_record(const RunRequest& request, uint64_t seed);
RunRecord new_fuzz_record(const RunRequest& request, const std::vector<std::string>& targets);
/// The arguments that start the run. They are for showing: see `resumed_request` for running.
RunRequest request_of(const RunRecord& record);

/// The settings without what may differ between the shards of one run: the shard, the interpreter
/// and an exec: command, which often names a device.
RunSettings common_to_shards(RunSettings settings);
/// The options that are not at their defaults, such as {"--op", "neg,abs"}.
std::map<std::string, std::string> flags_of(const RunSettings& settings);
/// One of those as shell words. A switch has no value.
std::string option_text(const std::string& flag, const std::string& value);
/// The options in which the first differs from the second: "--seed 2 and the default --op".
std::string options_apart(const RunSettings& settings, const RunSettings& other);

/// "check-seed7-1f0c33a9e4d2-2of4", equal for equal settings.
std::string run_id(const RunSettings& settings);
/// "seed 7, shard 2/4"
std::string run_title(const RunSettings& settings);
/// The shell command that goes on with a run of `check` in a folder.
std::string resume_command(const RunRecord& record, const std::string& folder);

/// For `check --resume`: the arguments, with what they leave out taken from the run that they go on
/// with. They are unchanged if the folder holds no such run. Throws InvalidInput if they conflict
/// with it, or do not repeat its backend: a command is never taken from a folder.
RunRequest resumed_request(RunRequest given);

}  // namespace tilecheck
