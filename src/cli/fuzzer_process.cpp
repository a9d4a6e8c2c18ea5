#include "cli/fuzzer_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>
#include <utility>

#include "case/limits.hpp"
#include "cli/interrupt.hpp"
#include "cli/locations.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;

pid_t spawn(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0644);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw HarnessError(
        fmt::format("cannot start {}: {}", words[0], std::generic_category().message(error)));
  return child;
}

}  // namespace

std::string FuzzerEnd::text_after(std::string_view label) const {
  const size_t found = log.rfind(label);
  if (found == std::string::npos) return "";
  const size_t start = found + label.size();
  return log.substr(start, log.find('\n', start) - start);
}

double FuzzerEnd::number_after(std::string_view label) const {
  return std::strtod(text_after(label).c_str(), nullptr);
}

int64_t FuzzerEnd::inputs_run() const {
  return static_cast<int64_t>(number_after("stat::number_of_executed_units:"));
}

void FuzzerEnd::fail(const std::string& target) const {
  throw HarnessError(fmt::format("the {} fuzzer could not run:\n{}", target,
                                 log.substr(log.size() - std::min<size_t>(log.size(), 2000))));
}

FuzzerProcesses::~FuzzerProcesses() {
  for (const auto& child : children_) kill(child.first, SIGKILL);
}

void FuzzerProcesses::start(const std::string& target, const std::vector<std::string>& words) {
  const std::string stem = fmt::format("{}/{}", scratch_.path(), started_++);
  std::vector<std::string> command{
      fuzzer_path(target), fmt::format("-max_len={}", kLargestFuzzInput), "-timeout=60",
      // Or an input that is merely slow would be written where a crash's is.
      "-report_slow_units=3600", "-rss_limit_mb=4096", "-print_final_stats=1", "--ends-with-parent",
      "-exact_artifact_path=" + stem + ".input"};
  command.insert(command.end(), words.begin(), words.end());
  children_[spawn(command, stem + ".log")] = stem;
}

FuzzerEnd FuzzerProcesses::wait() {
  for (;;) {
    if (interrupted && !std::exchange(told_to_stop_, true)) {
      for (const auto& child : children_) kill(child.first, SIGTERM);
    }
    int status = 0;
    const auto child = children_.extract(waitpid(-1, &status, WNOHANG));
    if (child.empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const std::string& stem = child.mapped();
    FuzzerEnd end{status == 0, read_file(stem + ".log", INT64_MAX), std::nullopt};
    if (!end.succeeded && fs::exists(stem + ".input"))
      end.input = read_file(stem + ".input", limits::kFileBytes);
    return end;
  }
}

std::vector<std::string> search_options(uint64_t seed, double seconds) {
  // libFuzzer reads 0 as "choose a seed" and as "no time limit".
  return {fmt::format("-seed={}", seed % INT32_MAX + 1),
          fmt::format("-max_total_time={:.0f}", std::max(seconds, 1.0)), "-len_control=0"};
}

}  // namespace tilecheck::cli
