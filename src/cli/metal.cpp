// `metal`. The user's command runs with tilecheck as its chip, which writes down what it sees.

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "backend/metal_setup.hpp"
#include "campaign/known.hpp"
#include "cli/arguments.hpp"
#include "core/child_process.hpp"
#include "core/files.hpp"
#include "core/locations.hpp"
#include "core/terminal.hpp"
#include "report/metal_report.hpp"

namespace tilecheck {
namespace {

constexpr int kCommandNotFound = 127;

volatile std::sig_atomic_t running_command = 0;

/// Gives its exit status, as a shell would. What was found is still reported if it is interrupted.
int run_to_its_end(const std::vector<std::string>& command, bool keeps_output_clear) {
  std::fflush(stdout);
  running_command = spawn(
      command, {STDIN_FILENO, keeps_output_clear ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO},
      getpgrp());
  // A terminal sends Ctrl-C to the command too.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, [](int signal) { kill(running_command, signal); });
  const int status = wait_for(running_command);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  return status;
}

}  // namespace

ExitStatus run_on_metal(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  metal::Settings settings = chip_settings(arguments.arch);
  const JunitFile junit(arguments.junit);
  if (!arguments.out.empty()) require_folder_at(arguments.out, "--out");
  const KnownFailures known(arguments.known);

  const TemporaryFolder folder("tilecheck-metal");
  settings.seed = arguments.seed.value_or(std::random_device()());
  settings.events = folder.path() + "/events";
  replace_file(settings.events, "");
  // For `tilecheck.check` in the command's tests.
  offer_python_package();
  MetalReport report{.seed = settings.seed, .arch = settings.arch};
  report.command_status = run_to_its_end(on_our_chip(settings, arguments.files), arguments.json);
  report.add_events(settings.events, known.unfixed());
  if (report.command_status == kCommandNotFound && !report.was_opened)
    throw InvalidInput("", fmt::format("cannot run {}", in_quotes(arguments.files[0])));

  if (arguments.json) {
    print_json(metal_json(report));
  } else {
    say(metal_text(report));
  }
  junit.write("metal", metal_junit(report),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  if (!arguments.out.empty()) {
    const std::string file = write_under_free_name(arguments.out + "/metal", ".json",
                                                   one_line(metal_json(report)) + "\n");
    if (!arguments.json) say(fmt::format("The report is in {}\n", file));
  }
  const std::string shortcoming = report.shortcoming();
  if (!shortcoming.empty()) warn(shortcoming);
  if (!report.findings.empty()) return kFinding;
  if (!shortcoming.empty()) return kCouldNotRun;
  return report.command_status == 0 || report.command_is_excused() ? kNothingFound : kFinding;
}

}  // namespace tilecheck
