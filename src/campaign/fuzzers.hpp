#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.hpp"

namespace tilecheck {

inline constexpr auto kFuzzTargets = std::to_array<std::string_view>(
    {"cases", "specs", "loops", "reader", "replies", "processor", "noc"});

/// The others exist only as libFuzzer programs.
constexpr bool is_guided_target(std::string_view target) {
  return target == "cases" || target == "loops";
}

inline constexpr size_t kLargestFuzzInput = 16384;

/// How one libFuzzer program ended.
struct FuzzerEnd {
  bool succeeded = false;
  std::string log;
  /// The input that it stopped on.
  std::optional<std::string> input;

  /// The rest of the last line of the log that holds `label`.
  std::string text_after(std::string_view label) const;
  double number_after(std::string_view label) const;
  int64_t inputs_run() const;
  /// Empty unless it stopped on a finding, as against a crash of its own.
  std::string signature() const { return text_after("tilecheck finding: "); }
  /// Throws HarnessError with the end of the log.
  [[noreturn]] void fail(const std::string& target) const;
};

/// Runs the programs of fuzz/ as children, and ends those that outlive it.
class FuzzerProcesses {
 public:
  FuzzerProcesses() = default;
  FuzzerProcesses(const FuzzerProcesses&) = delete;
  FuzzerProcesses& operator=(const FuzzerProcesses&) = delete;
  ~FuzzerProcesses();

  /// `words` are corpus folders and options. libFuzzer leaves those that start with "--" to us.
  void start(const std::string& target, const std::vector<std::string>& words);
  bool any_running() const { return !children_.empty(); }
  /// Waits for one to end. An interrupt is passed on to all.
  FuzzerEnd wait();

 private:
  TemporaryFolder scratch_{"tilecheck-fuzz"};
  int64_t started_ = 0;
  bool told_to_stop_ = false;
  /// The stem of each running child's files.
  std::map<pid_t, std::string> children_;
};

void minimize_with_libfuzzer(const std::string& target, const std::string& folder);

/// The options of a search.
std::vector<std::string> search_options(uint64_t seed, double seconds);

}  // namespace tilecheck
