#include "campaign/run_settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "campaign/op_choice.hpp"
#include "case/json.hpp"
#include "faults/faults.hpp"
#include "properties/engine/property.hpp"

namespace tilecheck {
namespace {

constexpr std::string_view kOwnBackend = "own:";
constexpr int64_t kSimulatedModelElements = 1 << 18;

std::vector<std::string> proper_names(const std::vector<std::string>& given, Names names,
                                      std::string_view what) {
  std::set<std::string> proper;
  for (const std::string& name : given)
    proper.emplace(names[find_name(name, names, what, fmt::format("--{}", what))]);
  return {proper.begin(), proper.end()};
}

Filters proper_filters(Filters filters) {
  filters.layouts = proper_names(filters.layouts, kLayoutNames, "layout");
  filters.buffer_types = proper_names(filters.buffer_types, kBufferTypeNames, "buffer-type");
  filters.memory_layouts =
      proper_names(filters.memory_layouts, kMemoryLayoutNames, "memory-layout");
  return filters;
}

template <class Enum>
Accepted<Enum> accepted_of(const std::vector<std::string>& proper) {
  if (proper.empty()) return {};
  std::vector<Enum> values(proper.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = parse_name<Enum>(proper[i], "", "");
  return {values};
}

int64_t default_max_elements(const std::string& backend, const Filters& filters,
                             const std::string& from) {
  const bool is_simulated = backend == "sim" || backend.starts_with(kOwnBackend);
  if (is_simulated && !from.empty())
    return std::max(4 * filters.min_elements, kSimulatedModelElements);
  return std::clamp(4 * filters.min_elements, is_simulated ? kSimulatedElements : kExternalElements,
                    kMostGeneratedElements);
}

void apply_filters(const RunRequest& request, Scope& scope) {
  const Filters filters = proper_filters(request.filters);
  scope.backend.layouts = accepted_of<Layout>(filters.layouts);
  scope.backend.buffer_types = accepted_of<BufferType>(filters.buffer_types);
  scope.backend.memory_layouts = accepted_of<MemoryLayout>(filters.memory_layouts);
  scope.dtypes = scope.dtypes & scope.backend.usable_dtypes();
  if (scope.dtypes.empty()) throw InvalidInput("--dtype", "block floats need --layout tile");
  scope.tile_aligned = filters.tile_aligned;
  scope.min_elements = filters.min_elements;
  scope.max_elements = request.max_elements.value_or(
      default_max_elements(backend_name(request), filters, request.from));
  if (const int64_t least = std::max<int64_t>(scope.min_elements, scope.tile_aligned ? 1024 : 0);
      scope.max_elements < least) {
    throw InvalidInput(
        "--max-elements",
        fmt::format("must be at least {}, for {}", least,
                    least == scope.min_elements ? "--min-elements" : "--tile-aligned"));
  }
}

std::map<std::string, std::string> filter_flags(const Filters& filters) {
  std::map<std::string, std::string> flags{
      {"--layout", fmt::to_string(fmt::join(filters.layouts, ","))},
      {"--buffer-type", fmt::to_string(fmt::join(filters.buffer_types, ","))},
      {"--memory-layout", fmt::to_string(fmt::join(filters.memory_layouts, ","))},
      {"--min-elements", filters.min_elements > 0 ? std::to_string(filters.min_elements) : ""}};
  std::erase_if(flags, [](const auto& flag) { return flag.second.empty(); });
  if (filters.tile_aligned) flags["--tile-aligned"] = "";
  return flags;
}

std::string arch_name(const Scope& scope) {
  if (scope.neuron_core) return std::string(name_of(*scope.neuron_core));
  return scope.arch ? std::string(name_of(*scope.arch)) : "";
}

}  // namespace

std::map<std::string, std::string> flags_of(const RunSettings& settings) {
  std::map<std::string, std::string> flags = filter_flags(settings.filters);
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
  add_list("--ops", settings.op_files);
  add_list("--dtype", settings.dtypes);
  add("--arch", settings.arch, "");
  add("--max-steps", settings.max_steps, Scope{}.max_steps);
  add("--max-elements", settings.max_elements,
      default_max_elements(settings.backend, settings.filters, settings.from));
  add("--from", settings.from, "");
  return flags;
}

std::string option_text(const std::string& flag, const std::string& value) {
  return value.empty() ? flag : flag + " " + shell_word(value);
}

uint64_t seed_of(const RunRequest& request) {
  if (request.seed) return *request.seed;
  if (request.shard) throw InvalidInput("--shard", "needs --seed, the same for every shard");
  return std::random_device{}() % 1'000'000;
}

Scope scope_of(const RunRequest& request) {
  Scope scope;
  scope.ops = ops_meant_by(request.ops);
  if (!request.dtypes.empty()) scope.dtypes = {};
  for (const std::string& name : request.dtypes)
    scope.dtypes.add(parse_name<DType>(name, "dtype", "--dtype"));
  if (request.arch.starts_with("neuron")) {
    scope.neuron_core = parse_name<loops::NeuronCore>(request.arch, "arch", "--arch");
  } else if (!request.arch.empty()) {
    scope.arch = parse_name<Arch>(request.arch, "arch", "--arch");
  }
  scope.max_steps = request.max_steps.value_or(scope.max_steps);
  apply_filters(request, scope);
  return scope;
}

RunRecord new_record(const RunRequest& request, uint64_t seed) {
  const Scope scope = scope_of(request);
  std::vector<std::string_view> properties;
  for (const Property& property : all_properties()) properties.push_back(property.name);
  const RunSettings settings{
      .seed = seed,
      .shard = request.shard.value_or(RunPart{}),
      .backend = request.own_backend
                     ? fmt::format("{}{}", kOwnBackend, program_invocation_short_name)
                     : backend_name(request),
      .python = request.python,
      .faults = proper_names(request.faults, names_of(Fault{}), "fault"),
      .properties = proper_names(request.properties, properties, "property"),
      .ops = proper_op_words(request.ops),
      .dtypes = proper_names(request.dtypes, kDTypeNames, "dtype"),
      .arch = arch_name(scope),
      .max_steps = scope.max_steps,
      .max_elements = scope.max_elements,
      .filters = proper_filters(request.filters),
      .op_files = request.op_files,
      .from = request.from};
  return {.settings = settings,
          .cases = request.cases,
          .seconds = request.seconds,
          .shrink_seconds = request.shrink_seconds,
          .timeout = request.timeout,
          .known = request.known,
          .disposable = request.out.empty() && !request.resume && !request.shard};
}

RunRecord new_fuzz_record(const RunRequest& request, const std::vector<std::string>& targets) {
  RunRecord record = new_record(request, seed_of(request));
  record.settings.command = "fuzz";
  record.settings.properties = targets;
  std::ranges::sort(record.settings.properties);
  return record;
}

RunRequest request_of(const RunRecord& record) {
  const RunSettings& settings = record.settings;
  RunRequest request;
  std::tie(request.python, request.faults, request.seed, request.shard, request.properties,
           request.ops, request.dtypes) =
      std::tie(settings.python, settings.faults, settings.seed, settings.shard, settings.properties,
               settings.ops, settings.dtypes);
  std::tie(request.arch, request.max_steps, request.max_elements, request.filters) =
      std::tie(settings.arch, settings.max_steps, settings.max_elements, settings.filters);
  std::tie(request.cases, request.seconds, request.shrink_seconds, request.timeout, request.known) =
      std::tie(record.cases, record.seconds, record.shrink_seconds, record.timeout, record.known);
  request.op_files = settings.op_files;
  request.from = settings.from;
  if (settings.backend.starts_with(kOwnBackend)) {
    request.program = settings.backend.substr(kOwnBackend.size());
  } else {
    request.backend = settings.backend;
  }
  return request;
}

RunSettings common_to_shards(RunSettings settings) {
  settings.shard = {};
  settings.python = RunSettings{}.python;
  for (std::string& path : settings.op_files) path = std::filesystem::path(path).filename();
  settings.from = std::filesystem::path(settings.from).filename();
  if (settings.backend.starts_with("exec:")) settings.backend = "exec:";
  return settings;
}

std::string options_apart(const RunSettings& settings, const RunSettings& other) {
  const auto ours = flags_of(settings);
  const auto theirs = flags_of(other);
  std::map<std::string, std::string> apart;
  for (const auto& [flag, value] : theirs) {
    if (!ours.contains(flag)) apart[flag] = (value.empty() ? "no " : "the default ") + flag;
  }
  for (const auto& [flag, value] : ours) {
    if (!theirs.contains(flag) || theirs.at(flag) != value) apart[flag] = option_text(flag, value);
  }
  std::vector<std::string> options;
  options.reserve(apart.size());
  for (const auto& [flag, text] : apart) options.push_back(text);
  return fmt::format("{}", fmt::join(options, " and "));
}

std::string run_id(const RunSettings& settings) {
  std::string text =
      fmt::format("{}|{}|{}|{}|{}|{}|{}|{}|{}", settings.backend, settings.python,
                  fmt::join(settings.faults, ","), fmt::join(settings.properties, ","),
                  fmt::join(settings.ops, ","), fmt::join(settings.dtypes, ","), settings.arch,
                  settings.max_steps, settings.max_elements);
  // Appended only where given, so that a run with none keeps its id from release to release.
  for (const auto& [flag, value] : filter_flags(settings.filters)) text += flag + value;
  for (const std::string& path : settings.op_files) text += "--ops" + path;
  if (!settings.from.empty()) text += "--from" + settings.from;
  const RunPart& shard = settings.shard;
  // A command's bytes that are not UTF-8 do not survive a record, so they must not count.
  return fmt::format("{}-seed{}-{:012x}{}", settings.command, settings.seed,
                     stable_hash(one_line(text)) >> 16,
                     shard.count > 1 ? fmt::format("-{}of{}", shard.number, shard.count) : "");
}

std::string run_title(const RunSettings& settings) {
  const RunPart& shard = settings.shard;
  return fmt::format(
      "{}seed {}{}", settings.command == "fuzz" ? "fuzz " : "", settings.seed,
      shard.count > 1 ? fmt::format(", shard {}/{}", shard.number, shard.count) : "");
}

std::string resume_command(const RunRecord& record, const std::string& folder) {
  std::string command = launcher(request_of(record)) + " check --resume";
  if (folder != kDefaultOut) command += " --out " + shell_word(folder);
  for (const auto& [flag, value] : flags_of(record.settings)) {
    if (!value.starts_with(kOwnBackend)) command += " " + option_text(flag, value);
  }
  return command;
}

}  // namespace tilecheck
