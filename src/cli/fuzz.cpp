// Runs the libFuzzer programs of fuzz/ as children, and turns what they stop on into findings.

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <random>
#include <set>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "cli/findings.hpp"
#include "cli/locations.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"
#include "properties/generate/mutate.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::array<std::string_view, 2> kTargets{"cases", "reader"};
constexpr double kDefaultSeconds = 60;

volatile std::sig_atomic_t interrupted = 0;

/// The rest of the last line that holds `label`.
std::string text_after(std::string_view log, std::string_view label) {
  const size_t start = log.rfind(label);
  if (start == std::string_view::npos) return "";
  log.remove_prefix(start + label.size());
  return std::string(log.substr(0, log.find('\n')));
}

int64_t number_after(std::string_view log, std::string_view label) {
  return std::strtoll(text_after(log, label).c_str(), nullptr, 10);
}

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

class FuzzSession {
 public:
  explicit FuzzSession(const Arguments& arguments)
      : arguments_(arguments),
        log_(arguments),
        backend_(backend_factory(arguments)()),
        next_seed_(arguments.seed ? *arguments.seed : std::random_device{}() % 1'000'000) {
    scratch_ = fs::temp_directory_path() / "tilecheck-fuzz-XXXXXX";
    if (mkdtemp(scratch_.data()) == nullptr)
      throw HarnessError("cannot make a folder in " + fs::temp_directory_path().string());
  }
  FuzzSession(const FuzzSession&) = delete;
  FuzzSession& operator=(const FuzzSession&) = delete;
  ~FuzzSession() {
    for (const auto& child : children_) kill(child.first, SIGKILL);
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
  }

  /// A fuzzer stops at its first failure, so it is started again, told to pass over that one.
  void run(const std::string& target, double seconds) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
    const auto left = [&] {
      return std::chrono::duration<double>(deadline - Clock::now()).count();
    };
    for (int job = 0; job < arguments_.jobs; ++job) start(target, seconds);
    while (!children_.empty()) {
      int status = 0;
      const auto child = children_.find(waitpid(-1, &status, 0));
      if (child == children_.end()) continue;
      const std::string stem = child->second;
      children_.erase(child);
      if (collect(target, stem, status) && left() >= 1 && interrupted == 0) start(target, left());
    }
  }

  ExitStatus finish(double seconds) const {
    if (arguments_.json) {
      JsonObject()
          .add("cases", cases_)
          .add("refused", refused_)
          .add("seconds", seconds)
          .add("cpu_seconds", cpu_seconds())
          .add("findings", log_.json())
          .print();
    } else {
      fmt::print("{} in {:.1f} s, {} refused, {}\n", counted(cases_, "input"), seconds,
                 grouped(refused_), counted(std::ssize(seen_), "distinct failure"));
    }
    return seen_.empty() ? kNothingFound : kFinding;
  }

 private:
  void start(const std::string& target, double seconds) {
    const std::string stem = fmt::format("{}/{}", scratch_, next_seed_);
    // Hidden, so that replaying the folder replays only the findings.
    const fs::path grown = fs::absolute(log_.folder()) / ".corpus" / target;
    fs::create_directories(grown);
    std::vector<std::string> words{fuzzer_path(target), grown, corpus_folder()};
    for (const std::string& folder : arguments_.files) words.push_back(fs::absolute(folder));
    // libFuzzer reads 0 as "choose a seed" and "no time limit", and leaves "--" options to us.
    words.insert(words.end(),
                 {fmt::format("-seed={}", next_seed_++ % INT32_MAX + 1),
                  fmt::format("-max_total_time={:.0f}", std::max(seconds, 1.0)), "-max_len=16384",
                  "-len_control=0", "-timeout=60", "-rss_limit_mb=4096", "-print_final_stats=1",
                  "-exact_artifact_path=" + stem + ".input"});
    for (const std::string& fault : arguments_.faults) words.push_back("--fault=" + fault);
    for (const std::string& signature : seen_) words.push_back("--known=" + signature);
    children_[spawn(words, stem + ".log")] = stem;
  }

  /// Whether to go on. A crash would only come back.
  bool collect(const std::string& target, const std::string& stem, int status) {
    const std::string output = read_file(stem + ".log", INT64_MAX);
    cases_ += number_after(output, "stat::number_of_executed_units:");
    refused_ += number_after(output, "tilecheck refused:");
    if (!fs::exists(stem + ".input")) {
      if (status == 0 || interrupted != 0) return false;
      throw HarnessError(
          fmt::format("the {} fuzzer could not run:\n{}", target,
                      output.substr(output.size() - std::min<size_t>(output.size(), 2000))));
    }
    const std::string bytes = read_file(stem + ".input", limits::kFileBytes);
    const std::string origin = fmt::format("found by the {} fuzzer", target);
    if (const std::string signature = text_after(output, "tilecheck finding: ");
        !signature.empty()) {
      const Case test_case = scaled_to_fit(parse_case(bytes));
      if (const auto finding = judge(test_case, validate(test_case), *backend_).finding) {
        if (seen_.insert(signature).second)
          log_.add(tilecheck::shrink({test_case, *finding}, *backend_), origin);
        return true;
      }
    }
    const Finding crash{
        .kind = output.find("libFuzzer: timeout") != std::string::npos ? FindingKind::hang
                                                                       : FindingKind::crash,
        .detail = target,
        .message = fmt::format(
            "tilecheck itself failed: {}\nthe report is in {}", text_after(output, "SUMMARY: "),
            write_under_free_name(fs::path(log_.folder()) / ("crash-" + target), ".log", output))};
    if (seen_.insert(crash.signature()).second) log_.add_raw(crash, bytes, origin);
    return false;
  }

  const Arguments& arguments_;
  FindingLog log_;
  std::unique_ptr<Backend> backend_;
  uint64_t next_seed_;
  std::string scratch_;
  /// The stem of each running child's files.
  std::map<pid_t, std::string> children_;
  std::set<std::string> seen_;
  int64_t cases_ = 0;
  int64_t refused_ = 0;
};

}  // namespace

ExitStatus fuzz(const Arguments& arguments) {
  std::vector<std::string> targets;
  for (const std::string& name : arguments.targets)
    targets.emplace_back(kTargets.at(find_name(name, kTargets, "target", "--target")));
  if (targets.empty()) targets.assign(kTargets.begin(), kTargets.end());
  for (const std::string& folder : arguments.files) {
    if (!fs::is_directory(folder))
      throw InvalidInput(folder, "seeds come in a folder, and this is none");
  }
  // Ctrl-C reaches the children too, and they then end in good order.
  std::signal(SIGINT, [](int /*signal*/) { interrupted = 1; });
  FuzzSession session(arguments);
  const auto start = Clock::now();
  const double seconds =
      arguments.seconds.value_or(kDefaultSeconds) / static_cast<double>(targets.size());
  for (const std::string& target : targets) {
    if (interrupted != 0) break;
    fmt::print(stderr, "fuzzing {} for {:.0f} s under ASan and UBSan\n", target, seconds);
    session.run(target, seconds);
  }
  return session.finish(std::chrono::duration<double>(Clock::now() - start).count());
}

}  // namespace tilecheck::cli
