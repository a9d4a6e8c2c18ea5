#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>

#include "backend/choice.hpp"
#include "backend/declarer.hpp"
#include "backend/nki_tracer.hpp"
#include "case/declaration.hpp"
#include "case/limits.hpp"
#include "cli/arguments.hpp"
#include "core/locations.hpp"
#include "core/terminal.hpp"
#include "properties/engine/campaign.hpp"
#include "report/reports.hpp"

namespace tilecheck {
namespace {

/// Decimal only. The library alone would read 010 as 8 and wrap -1 round.
template <class T, class Target>
void add_number(CLI::App& command, const std::string& name, Target& target, T low, T high,
                const std::string& help) {
  const auto parse = [&target, name, low, high](const std::string& text) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() ||
        !(value >= low && value <= high)) {
      throw CLI::ValidationError(
          name, fmt::format("expected a number from {} to {}, not {}", low, high, in_quotes(text)));
    }
    target = value;
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& target,
              const std::string& help) {
  command.add_option(name, target, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME,...");
}

void add_fault_option(CLI::App& command, Arguments& arguments) {
  add_list(command, "--fault", arguments.faults, "Switch on planted faults; `faults` lists them");
}

void add_python_option(CLI::App& command, Arguments& arguments) {
  command
      .add_option("--python", arguments.python, "The Python interpreter to use (default python3)")
      ->type_name("PATH");
}

void add_ops_option(CLI::App& command, Arguments& arguments) {
  add_list(command, "--ops", arguments.op_files, "Python files that declare ops; this runs them");
  command.get_option("--ops")->type_name("FILE.py,...");
}

void add_backend_options(CLI::App& command, Arguments& arguments) {
  if (arguments.own_backend) return;
  command
      .add_option("--backend", arguments.backend,
                  "What to test: sim (the default), torch, ttnn, metal or exec:COMMAND")
      ->type_name("NAME");
  add_python_option(command, arguments);
  add_number(
      command, "--timeout", arguments.timeout, 0.001, 1e6,
      fmt::format("Seconds before a silent backend counts as hung (default {})", kDefaultTimeout));
  add_fault_option(command, arguments);
  add_ops_option(command, arguments);
  // Internal: see BackendChoice::peers.
  command.add_option("--peers", arguments.peers)->expected(2)->group("");
}

RunPart parse_shard(const std::string& text) {
  RunPart shard{0, 0};
  const char* const end = text.data() + text.size();
  const char* const slash = std::from_chars(text.data(), end, shard.number).ptr;
  if (slash == end || *slash != '/' || std::from_chars(slash + 1, end, shard.count).ptr != end ||
      shard.count < 1 || shard.count > kMostShards) {
    throw CLI::ValidationError("--shard",
                               fmt::format("expected I/N, such as 2/8, with N from 1 to {}, not {}",
                                           kMostShards, in_quotes(text)));
  }
  if (shard.number < 1 || shard.number > shard.count) {
    throw CLI::ValidationError(
        "--shard", fmt::format("shards count from 1, so these run from 1/{0} to {0}/{0}, not {1}",
                               shard.count, in_quotes(text)));
  }
  return shard;
}

CLI::Option* add_junit_option(CLI::App& command, Arguments& arguments) {
  return command.add_option("--junit", arguments.junit, "Also write the results as JUnit XML")
      ->type_name("FILE");
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  add_number<uint64_t>(command, "--seed", arguments.seed, 0, UINT64_MAX,
                       "The same seed gives the same cases (default: a new one)");
  add_number(command, "--time", arguments.seconds, 0.0, 1e9, "Seconds to run for");
  command.add_option("--jobs", arguments.jobs, "Parallel workers (default 1)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
}

void add_filter_options(CLI::App& command, Filters& filters) {
  add_number<int64_t>(command, "--min-elements", filters.min_elements, 0, kMostGeneratedElements,
                      "Elements per input, at least");
  add_list(command, "--layout", filters.layouts, "Only row_major or tile");
  add_list(command, "--buffer-type", filters.buffer_types, "Only dram or l1");
  add_list(command, "--memory-layout", filters.memory_layouts,
           "Only interleaved, height_sharded, width_sharded, block_sharded or nd_sharded");
  command.add_flag("--tile-aligned", filters.tile_aligned, "Only inputs of whole 32x32 tiles");
}

void add_scope_options(CLI::App& command, Arguments& arguments) {
  const Scope defaults;
  add_run_options(command, arguments);
  add_number<int64_t>(command, "--cases", arguments.cases, 0, kSaturated,
                      "Cases in total, over all jobs and shards");
  add_list(command, "--op", arguments.ops,
           "Only these ops, families or patterns; `ops` lists them");
  add_list(command, "--dtype", arguments.dtypes, "Only these dtypes");
  command
      .add_option("--arch", arguments.arch,
                  "Only this chip: wormhole_b0, blackhole, grayskull, or neuroncore_v2, _v3 or _v4")
      ->type_name("NAME");
  add_number<int64_t>(
      command, "--max-steps", arguments.max_steps, 0, kMostGeneratedSteps,
      fmt::format("Ops per case, after the inputs (default {})", defaults.max_steps));
  add_number<int64_t>(command, "--max-elements", arguments.max_elements, 1, kMostGeneratedElements,
                      fmt::format("Elements per input, at most (default {}, or {} with --backend)",
                                  kSimulatedElements, kExternalElements));
  add_filter_options(command, arguments.filters);
}

void add_generator_options(CLI::App& command, Arguments& arguments) {
  add_scope_options(command, arguments);
  command
      .add_option_function<std::string>(
          "--shard", [&arguments](const std::string& text) { arguments.shard = parse_shard(text); },
          "Only part I of N of the seed's cases, from 1/N to N/N; needs --seed")
      ->type_name("I/N");
  add_list(command, "--property", arguments.properties, "Only these properties");
}

class CommandLine {
 public:
  explicit CommandLine(Arguments arguments) : arguments_(std::move(arguments)) {
    app_.set_version_flag("--version", "tilecheck " TILECHECK_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(help_footer(""));
    add_check_command();
    add_fuzz_command();
    add_file_commands();
    add_folder_commands();
    if (arguments_.own_backend) return;
    add_search_commands();
    add_import_command();
    add_export_command();
    add_metal_command();
    add_nki_command();
    add_ops_command();
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') find_name(argv[1], names_, "command", "");
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kNothingFound : kBadInput;
    }
    if (chosen_ != nullptr) {
      const CLI::App& command = *app_.get_subcommands().at(0);
      const bool is_report =
          !arguments_.export_to.empty() && export_target(arguments_.export_to) == "report";
      if (is_report && command.count("--backend") == 0) arguments_.backend = "ttnn";
      load_ops(command);
      if (wants_the_simulators_edges()) become_instrumented(argv);
      if (is_report || chosen_ == replay || app_.got_subcommand("shrink"))
        choose_chip_for_cases(arguments_);
      return chosen_(arguments_);
    }
    fmt::print(stderr, "{}", app_.help());
    return kBadInput;
  }

 private:
  using Action = ExitStatus (*)(const Arguments&);

  CLI::App& add_command(const char* name, const char* summary, Action action) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    names_.emplace_back(name);
    command.callback([this, action] { chosen_ = action; });
    command.footer(help_footer(name));
    command.add_flag("--json", arguments_.json, "Print only JSON on standard output");
    return command;
  }

  bool wants_the_simulators_edges() const {
    return (chosen_ == fuzz && !arguments_.own_backend && backend_name(arguments_) == "sim") ||
           arguments_.only_fuzzer;
  }

  void load_ops(const CLI::App& command) {
    if (command.get_option_no_throw("--ops") == nullptr || chosen_ == list_ops) return;
    const bool is_for_ttnn = runs_ttnn(arguments_) || arguments_.export_to == "ttnn";
    const bool is_open = chosen_ != export_case && command.count("--backend") == 0;
    if (!is_for_ttnn && arguments_.op_files.empty() && arguments_.peers.empty()) return;
    const LoadedOps loaded = load_declarations(arguments_, is_for_ttnn);
    // The simulator has no declared op.
    if (is_open) arguments_.backend = loaded.uses_ttnn ? "ttnn" : "torch";
  }

  void add_ops_command() {
    CLI::App& command = add_command("ops", "List the ops that can be checked", list_ops);
    add_ops_option(command, arguments_);
    add_python_option(command, arguments_);
    command
        .add_option("--backend", arguments_.backend,
                    "With ttnn, also list what the installed release has and lacks")
        ->type_name("NAME");
  }

  void add_out_option(CLI::App& command) {
    command
        .add_option(
            "--out", arguments_.out,
            fmt::format("The folder for failing cases and progress (default {})", kDefaultOut))
        ->type_name("DIR");
  }

  void add_check_command() {
    CLI::App& checking =
        add_command("check", "Run the properties; shrink and save each distinct failure", check);
    add_generator_options(checking, arguments_);
    add_campaign_options(checking);
    checking
        .add_option("--from", arguments_.from, "Run a model's calls, and then search around them")
        ->type_name("DIR")
        ->excludes("--property");
    checking.add_flag("--resume", arguments_.resume,
                      "Go on with the run in --out, or start it if there is none");
  }

  void add_campaign_options(CLI::App& command) {
    add_backend_options(command, arguments_);
    add_out_option(command);
    add_junit_option(command, arguments_);
    command.add_flag("--strict", arguments_.strict,
                     "Exit with 1 if a case is refused or a call unjudged");
    command
        .add_option("--known", arguments_.known,
                    "Accepted failures: an earlier `check --json` report, or ttnn-0.81.1")
        ->type_name("FILE");
    add_number(command, "--shrink-time", arguments_.shrink_seconds, 0.0, 1e9,
               fmt::format("Seconds to shrink each failure, and again to vary it (default {})",
                           kDefaultShrinkSeconds));
  }

  void add_fuzz_command() {
    CLI::App& fuzzing =
        add_command("fuzz", "Search from a corpus, guided by what each case shows", fuzz);
    add_scope_options(fuzzing, arguments_);
    add_campaign_options(fuzzing);
    fuzzing
        .add_flag("--merge", arguments_.merge,
                  "Minimize the working corpus in --out, and do not fuzz")
        ->excludes("--junit");
    fuzzing.add_option("seeds", arguments_.files, "Folders of your own cases, to search around");
    if (arguments_.own_backend) return;
    add_list(
        fuzzing, "--target", arguments_.targets,
        "Only cases or loops; or under ASan and UBSan specs, reader, replies, processor or noc");
    fuzzing.add_flag("--sanitize", arguments_.sanitize,
                     "Test tilecheck itself: run the targets with libFuzzer, ASan and UBSan");
  }

  void add_search_commands() {
    CLI::App& generating =
        add_command("generate", "Write the cases that `check` would run", generate);
    add_generator_options(generating, arguments_);
    generating
        .add_option("--out", arguments_.out,
                    fmt::format("Where to write them (default {}/generated)", kDefaultOut))
        ->type_name("DIR");

    CLI::App& listing = add_command("faults", "List the planted faults", faults);
    listing.add_flag("--score", arguments_.score,
                     "Measure how fast `check` and the fuzzer find each, from ten seeds");
    listing.add_flag("--no-fuzzer", arguments_.no_fuzzer, "Score only `check`");
    listing.add_flag("--only-fuzzer", arguments_.only_fuzzer, "Score only the fuzzer")
        ->excludes("--no-fuzzer");
    add_list(listing, "--fault", arguments_.faults, "Only these faults");
    add_number(listing, "--time", arguments_.seconds, 0.0, 1e9,
               "Seconds for each trial (default 10)");
  }

  void add_file_commands() {
    CLI::App& replaying = add_command("replay", "Run stored cases", replay);
    replaying.add_option("files", arguments_.files, "Case files, or folders of them")->required();
    add_backend_options(replaying, arguments_);
    add_junit_option(replaying, arguments_);
    replaying.add_option("--dump", arguments_.dump, "Write each live tensor to DIR/NAME.npy")
        ->type_name("DIR");
    replaying.add_flag("--strict", arguments_.strict,
                       "Exit with 1 if a case is refused or a call unjudged");

    CLI::App& shrinking = add_command("shrink", "Minimize a failing case", shrink);
    shrinking.add_option("file", arguments_.files, "A failing case")->required()->expected(1);
    add_backend_options(shrinking, arguments_);
    shrinking
        .add_option("-o,--output", arguments_.out, "A new file to write (default: standard output)")
        ->type_name("FILE");
    add_number(shrinking, "--time", arguments_.seconds, 0.0, 1e9,
               "Seconds to spend at most (default 60)");

    CLI::App& explaining =
        add_command("explain", "Print each tensor's sizes and placement, without running", explain);
    explaining.add_option("file", arguments_.files, "A case")->required()->expected(1);
  }

  void add_folder_commands() {
    CLI::App& merging =
        add_command("merge", "Join campaign folders and group their findings", merge);
    merging.add_option("folders", arguments_.files, "The --out folders of shards or other runs")
        ->required()
        ->type_name("DIR");
    merging
        .add_option("--out", arguments_.out,
                    fmt::format("The folder to add them to (default {})", kDefaultOut))
        ->type_name("DIR");
    add_junit_option(merging, arguments_);
    merging.add_flag("--strict", arguments_.strict,
                     "Exit with 1 if a case was refused or a call unjudged");

    CLI::App& reporting = add_command("report", "Write a campaign folder as one HTML page", report);
    reporting.add_option("folder", arguments_.files, "The --out folder of check, fuzz or merge")
        ->required()
        ->expected(1)
        ->type_name("DIR");
    reporting
        .add_option("-o,--output", arguments_.out, "The page to write (default DIR/report.html)")
        ->type_name("FILE");
  }

  void add_import_command() {
    CLI::App& command = add_command(
        "import", "Write a case for each distinct call that a model has made", import_calls);
    command
        .add_option("files", arguments_.files, "Graph captures of TT-NN, or files of its tracers")
        ->required()
        ->type_name("FILE");
    command.add_option("--out", arguments_.out, "The folder for the cases")
        ->required()
        ->type_name("DIR");
    add_python_option(command, arguments_);
  }

  void add_export_command() {
    CLI::App& exporting = add_command("export", "Print a stand-alone reproducer", export_case);
    exporting.add_option("file", arguments_.files, "A case")->required()->expected(1);
    exporting
        .add_option("--to", arguments_.export_to,
                    "ttnn or torch for a pytest, report for a whole bug report, gtest, or nki")
        ->required()
        ->type_name("NAME");
    add_backend_options(exporting, arguments_);
    exporting.get_option("--backend")->description("What a report is about (default ttnn)");
    add_number(exporting, "--time", arguments_.seconds, 0.0, 1e9,
               "Seconds in which a report looks for the trigger (default 60)");
  }

  void add_metal_command() {
    CLI::App& command = add_command(
        "metal", "Run a TT-NN program's real kernels under the sanitizer", run_on_metal);
    command.add_option("command", arguments_.files, "After --, the command to run")
        ->required()
        ->type_name("WORD");
    command.add_option("--arch", arguments_.arch, "wormhole_b0 (the default) or blackhole")
        ->type_name("NAME");
    add_number<uint64_t>(command, "--seed", arguments_.seed, 0, UINT64_MAX,
                         "The same seed gives the same timing (default: a new one)");
    command.add_option("--out", arguments_.out, "Also write the JSON report into this folder")
        ->type_name("DIR");
    add_junit_option(command, arguments_);
    command
        .add_option("--known", arguments_.known,
                    "Accepted findings: an earlier `metal --json` report, or ttnn-0.81.1")
        ->type_name("FILE");
  }

  void add_nki_command() {
    CLI::App& command = add_command("nki", "Check your own NKI kernel; this runs its file", nki);
    const auto add_text = [&](const char* name, auto& target, const char* type, const char* help) {
      return command.add_option(name, target, help)->type_name(type);
    };
    add_text("kernel", arguments_.files, "FILE.py:FUNCTION", "The kernel")->required()->expected(1);
    const auto add_each = [&](const char* name, std::vector<std::string>& list, const char* type,
                              const char* help) {
      command
          .add_option_function<std::string>(
              name, [&list](const std::string& text) { list.push_back(text); }, help)
          ->trigger_on_parse()
          ->type_name(type);
    };
    add_each("--arg", arguments_.kernel_arguments, "VALUE",
             "One for each parameter, in order or as NAME=VALUE: a random tensor such as "
             "128x512:float32 or MxK:float32,bfloat16:-8..8, FILE.npy, a range such as 1..4, "
             "a Python literal, or a name from the kernel's file");
    add_each("--dim", arguments_.dims, "NAME=RANGE",
             "The range of a dim, as in M=1..512 or K=128..1024:128 (default 1..1024)");
    add_number<int64_t>(command, "--cases", arguments_.cases, 1, INT64_MAX,
                        "Calls to search (default 200, for at most 60 s)");
    add_number(command, "--time", arguments_.seconds, 0.001, 1e9, "Seconds to search for");
    add_text("--grid", arguments_.grid, "NxM", "The launch grid, which may have dims and ranges");
    add_text("--arch", arguments_.arch, "NAME",
             "trn1, inf2, trn2 or trn3 (default: trn2, or trn1 for neuronxcc.nki)");
    add_text("--reference", arguments_.reference, "FILE.py:FUNCTION",
             "A NumPy or PyTorch function that should give the same outputs");
    add_number(command, "--tolerance", arguments_.tolerance, 0.0, 1e9,
               "The relative error that --reference allows (default: from the kernel's roundings)");
    add_number<uint64_t>(command, "--seed", arguments_.seed, 0, UINT64_MAX,
                         "For the random tensors and the timings (default 0)");
    add_text("--save", arguments_.out, "FILE",
             "Keep the case, for `replay` and `shrink` (default: a search's failure goes to "
             "tilecheck-out)");
    command.add_flag("--no-save", arguments_.no_save, "Do not keep the failure of a search");
    add_text("--dump", arguments_.dump, "DIR", "Write DIR/arg0.npy... and DIR/out0.npy...");
    command.add_flag("--strict", arguments_.strict,
                     "Exit with 1 if the kernel is too large to run, or goes unjudged");
    add_fault_option(command, arguments_);
    add_python_option(command, arguments_);
    add_number(
        command, "--timeout", arguments_.timeout, 0.001, 1e6,
        fmt::format("Seconds for your Python code to run (default {})", kDefaultTraceSeconds));
  }

  CLI::App app_{
      "Finds wrong results, wrong buffer sizes and races in op libraries for tile accelerators.",
      "tilecheck"};
  Arguments arguments_;
  std::vector<std::string_view> names_;
  Action chosen_ = nullptr;
};

int fail(const char* message, ExitStatus status) {
  warn(message);
  return status;
}

}  // namespace

int run_command_line(int argc, char** argv, Arguments arguments) {
  // A file size limit then fails the write, as a full disk does. Unlike SIG_IGN, a handler is not
  // passed on to a backend.
  std::signal(SIGXFSZ, [](int /*signal*/) {});
  try {
    const int status = CommandLine(std::move(arguments)).run(argc, argv);
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
               ? status
               : fail("cannot write to standard output", kCouldNotRun);
  } catch (const InvalidInput& error) {
    return fail(error.what(), kBadInput);
  } catch (const DeclarationMistake& error) {
    return fail(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return fail("the host is out of memory", kCouldNotRun);
  } catch (const std::exception& error) {
    return fail(error.what(), kCouldNotRun);
  }
}

}  // namespace tilecheck
