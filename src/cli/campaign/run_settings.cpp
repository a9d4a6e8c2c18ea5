#include "cli/campaign/run_settings.hpp"

#include <fmt/ranges.h>

#include <cerrno>
#include <random>

#include "case/json_string.hpp"
#include "faults/faults.hpp"
#include "properties/properties.hpp"

namespace tilecheck::cli {
namespace {

constexpr std::string_view kOwnBackend = "own:";

std::vector<std::string> proper_names(const std::vector<std::string>& given, Names names,
                                      std::string_view what) {
  std::set<std::string> proper;
  for (const std::string& name : given)
    proper.emplace(names[find_name(name, names, what, fmt::format("--{}", what))]);
  return {proper.begin(), proper.end()};
}

std::string arch_name(const Scope& scope) {
  if (scope.neuron_core) return std::string(name_of(*scope.neuron_core));
  return scope.arch ? std::string(name_of(*scope.arch)) : "";
}

}  // namespace

std::map<std::string, std::string> flags_of(const RunSettings& settings) {
  std::map<std::string, std::string> flags;
  const auto add = [&](const char* flag, const auto& value, const auto& usual) {
    if (value != usual) flags[flag] = fmt::format("{}", value);
  };
  const auto add_list = [&](const char* flag, const std::vector<std::string>& names) {
    add(flag, fmt::format("{}", fmt::join(names, ",")), "");
  };
  const RunSettings usual;
  flags["--seed"] = std::to_string(settings.seed);
  add("--shard", fmt::format("{}/{}", settings.shard.number, settings.shard.count), "1/1");
  add("--backend", settings.backend, usual.backend);
  add("--python", settings.python, usual.python);
  add_list("--fault", settings.faults);
  add_list("--property", settings.properties);
  add_list("--op", settings.ops);
  add_list("--dtype", settings.dtypes);
  add("--arch", settings.arch, "");
  add("--max-steps", settings.max_steps, Scope{}.max_steps);
  add("--max-elements", settings.max_elements, Scope{}.max_elements);
  return flags;
}

uint64_t seed_of(const Arguments& arguments) {
  if (arguments.seed) return *arguments.seed;
  if (arguments.shard) throw InvalidInput("--shard", "needs --seed, the same for every shard");
  return std::random_device{}() % 1'000'000;
}

Scope scope_of(const Arguments& arguments) {
  Scope scope;
  for (const std::string& name : proper_names(arguments.ops, names_of(Op{}), "op"))
    scope.ops.push_back(parse_name<Op>(name, "op", "--op"));
  if (!arguments.dtypes.empty()) scope.dtypes = {};
  for (const std::string& name : arguments.dtypes)
    scope.dtypes.add(parse_name<DType>(name, "dtype", "--dtype"));
  if (arguments.arch.starts_with("neuron")) {
    scope.neuron_core = parse_name<loops::NeuronCore>(arguments.arch, "arch", "--arch");
  } else if (!arguments.arch.empty()) {
    scope.arch = parse_name<Arch>(arguments.arch, "arch", "--arch");
  }
  scope.max_steps = arguments.max_steps.value_or(scope.max_steps);
  scope.max_elements = arguments.max_elements.value_or(scope.max_elements);
  return scope;
}

RunRecord new_record(const Arguments& arguments, uint64_t seed) {
  const Scope scope = scope_of(arguments);
  std::vector<std::string_view> properties;
  for (const Property& property : all_properties()) properties.push_back(property.name);
  const RunSettings settings{
      .seed = seed,
      .shard = arguments.shard.value_or(Shard{}),
      .backend = arguments.own_backend
                     ? fmt::format("{}{}", kOwnBackend, program_invocation_short_name)
                     : backend_name(arguments),
      .python = arguments.python,
      .faults = proper_names(arguments.faults, names_of(Fault{}), "fault"),
      .properties = proper_names(arguments.properties, properties, "property"),
      .ops = proper_names(arguments.ops, names_of(Op{}), "op"),
      .dtypes = proper_names(arguments.dtypes, kDTypeNames, "dtype"),
      .arch = arch_name(scope),
      .max_steps = scope.max_steps,
      .max_elements = scope.max_elements};
  return {.settings = settings,
          .cases = arguments.cases,
          .seconds = arguments.seconds,
          .shrink_seconds = arguments.shrink_seconds,
          .timeout = arguments.timeout,
          .known = arguments.known,
          .disposable = arguments.out.empty() && !arguments.resume && !arguments.shard};
}

Arguments arguments_of(const RunRecord& record) {
  const RunSettings& settings = record.settings;
  Arguments arguments{.python = settings.python,
                      .timeout = record.timeout,
                      .faults = settings.faults,
                      .seed = settings.seed,
                      .cases = record.cases,
                      .seconds = record.seconds,
                      .properties = settings.properties,
                      .ops = settings.ops,
                      .dtypes = settings.dtypes,
                      .arch = settings.arch,
                      .max_steps = settings.max_steps,
                      .max_elements = settings.max_elements,
                      .known = record.known,
                      .shrink_seconds = record.shrink_seconds,
                      .shard = settings.shard};
  if (settings.backend.starts_with(kOwnBackend)) {
    arguments.program = settings.backend.substr(kOwnBackend.size());
  } else {
    arguments.backend = settings.backend;
  }
  return arguments;
}

RunSettings common_to_shards(RunSettings settings) {
  settings.shard = {};
  settings.python = RunSettings{}.python;
  if (settings.backend.starts_with("exec:")) settings.backend = "exec:";
  return settings;
}

std::string options_apart(const RunSettings& settings, const RunSettings& other) {
  auto ours = flags_of(settings);
  auto theirs = flags_of(other);
  for (const auto& [flag, value] : theirs) ours.try_emplace(flag);
  std::vector<std::string> options;
  for (const auto& [flag, value] : ours) {
    if (value != theirs[flag])
      options.push_back(value.empty() ? "the default " + flag : flag + " " + shell_word(value));
  }
  return fmt::format("{}", fmt::join(options, " and "));
}

std::string run_id(const RunSettings& settings) {
  const std::string text =
      fmt::format("{}|{}|{}|{}|{}|{}|{}|{}|{}", settings.backend, settings.python,
                  fmt::join(settings.faults, ","), fmt::join(settings.properties, ","),
                  fmt::join(settings.ops, ","), fmt::join(settings.dtypes, ","), settings.arch,
                  settings.max_steps, settings.max_elements);
  const Shard& shard = settings.shard;
  // A command's bytes that are not UTF-8 do not survive a record, so they must not count.
  return fmt::format("{}-seed{}-{:012x}{}", settings.command, settings.seed,
                     stable_hash(json_string(text)) >> 16,
                     shard.count > 1 ? fmt::format("-{}of{}", shard.number, shard.count) : "");
}

std::string run_title(const RunSettings& settings) {
  const Shard& shard = settings.shard;
  return fmt::format(
      "{}seed {}{}", settings.command == "fuzz" ? "fuzz " : "", settings.seed,
      shard.count > 1 ? fmt::format(", shard {}/{}", shard.number, shard.count) : "");
}

std::string resume_command(const RunRecord& record, const std::string& folder) {
  std::string command = launcher(arguments_of(record)) + " check --resume";
  if (folder != kDefaultOut) command += " --out " + shell_word(folder);
  for (const auto& [flag, value] : flags_of(record.settings)) {
    if (!value.starts_with(kOwnBackend)) command += fmt::format(" {} {}", flag, shell_word(value));
  }
  return command;
}

}  // namespace tilecheck::cli
