// `nki`. The Python package traces the user's kernel into a case, which is judged as any other.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "cli/arguments.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"
#include "report/nki_report.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUsualCalls = 200;
constexpr double kUsualSearchSeconds = 60;

CallSearch search_kernel(const Arguments& arguments,
                         const std::shared_ptr<const CallPattern>& pattern, Backend& backend) {
  const bool is_limited = arguments.cases || arguments.seconds;
  ProgressLine line;
  catch_interrupts();
  return search_calls(
      pattern, backend,
      {.seed = arguments.seed.value_or(0),
       .cases = arguments.cases.value_or(is_limited ? INT64_MAX : kUsualCalls),
       .seconds = arguments.seconds.value_or(is_limited ? INFINITY : kUsualSearchSeconds),
       .progress = [&](const CallSearch& search, double seconds) {
         line.show(counted(search.cases, "case"), seconds);
         return !interrupted;
       }});
}

/// Gives the file, if it wrote one.
std::string save_call(const Arguments& arguments, const CallSearch& search, bool is_search) {
  const Case& traced = search.test_case;
  const bool is_due = is_search && search.verdict.finding && !arguments.no_save;
  if (arguments.out.empty() && !is_due) return "";
  std::string text = to_json(traced);
  if (std::ssize(text) > limits::kFileBytes)
    text = to_json(loops::case_of({}, traced.loops().timing_seed, traced.loops().call));
  if (!arguments.out.empty()) {
    write_or_refuse("--save", arguments.out, text);
    return arguments.out;
  }
  const std::string& kernel = arguments.files.at(0);
  const std::string stem = fmt::format("{}-{}", kernel.substr(kernel.rfind(':') + 1),
                                       name_of(search.verdict.finding->kind));
  return write_under_free_name("tilecheck-out/" + file_name_for(stem), ".json", text);
}

ExitStatus check_nki_kernel(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  const auto pattern =
      parse_pattern({arguments.files.at(0), arguments.reference, arguments.kernel_arguments,
                     arguments.grid, arguments.arch, arguments.tolerance},
                    arguments.dims);
  const bool is_search =
      !pattern->variables.empty() || arguments.seconds || arguments.cases.value_or(1) > 1;
  std::error_code ignored;
  if (fs::exists(arguments.out, ignored)) refuse_to_overwrite("--save", arguments.out);
  if (const fs::path first = fs::path(arguments.dump) / "out0.npy";
      !arguments.dump.empty() && fs::exists(first, ignored))
    refuse_to_overwrite("--dump", first);
  const CallSearch search = is_search ? search_kernel(arguments, pattern, *backend)
                                      : check_call(pattern, *backend, arguments.seed.value_or(0),
                                                   arguments.cases.has_value());
  if (search.cases == 0) throw TraceStopped("no call was checked\n" + passed_over_text(search));
  const std::string file = save_call(arguments, search, is_search);
  const NkiReport report{
      search,
      *pattern,
      is_search,
      nki_command(arguments, search.test_case),
      file,
      file.empty()
          ? ""
          : replay_command({.python = arguments.python, .faults = arguments.faults}, file)};
  if (arguments.json) {
    print_json(report.json());
  } else {
    say(report.text());
  }
  if (!arguments.dump.empty()) {
    for_each_tensor(search.verdict, [&](const std::string& name, const HostTensor& values) {
      write_or_refuse("--dump", fs::path(arguments.dump) / (name + ".npy"), to_npy(values));
    });
  }
  return search.verdict.finding || (arguments.strict && report.has_doubt()) ? kFinding
                                                                            : kNothingFound;
}

}  // namespace

std::string nki_command(const Arguments& arguments, const Case& test_case) {
  std::string command = launcher(arguments) + " nki " +
                        options_text(*test_case.loops().call, test_case.loops().timing_seed);
  for (const std::string& name : arguments.faults) command += " --fault " + shell_word(name);
  if (arguments.python != BackendChoice().python)
    command += " --python " + shell_word(arguments.python);
  return command;
}

ExitStatus nki(const Arguments& arguments) {
  try {
    return check_nki_kernel(arguments);
  } catch (const TraceStopped& stop) {
    const bool is_invalid = stop.cause != TraceStopped::Cause::error;
    if (arguments.json) {
      Json line = verdict_line(arguments.files.at(0), is_invalid ? "invalid" : "error");
      line["reason"] = stop.what();
      if (!stop.source.empty()) line.update({{"line", stop.line}, {"source", stop.source}});
      print_json(line);
    }
    if (is_invalid) throw InvalidInput("", stop.what());
    throw HarnessError(stop.what());
  }
}

}  // namespace tilecheck
