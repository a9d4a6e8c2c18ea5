#include "campaign/fuzzers.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>
#include <utility>

#include "case/limits.hpp"
#include "core/child_process.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/locations.hpp"
#include "core/terminal.hpp"

namespace tilecheck {

namespace fs = std::filesystem;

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
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> log(
      std::fopen((stem + ".log").c_str(), "we"), std::fclose);
  if (!log) throw HarnessError("cannot write " + stem + ".log");
  children_[spawn(command, {STDIN_FILENO, fileno(log.get()), fileno(log.get())}, getpgrp())] = stem;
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

}  // namespace tilecheck
