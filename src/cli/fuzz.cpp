// `fuzz`: turns what the libFuzzer programs stop on into findings, and minimizes their corpora.

#include <fmt/ranges.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <random>
#include <set>

#include "case/case_file.hpp"
#include "cli/findings.hpp"
#include "cli/fuzzer_process.hpp"
#include "cli/locations.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"
#include "properties/generate/mutate.hpp"
#include "properties/generate/mutate_specs.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr auto kTargets =
    std::to_array<std::string_view>({"cases", "specs", "loops", "reader", "replies"});
constexpr double kDefaultFuzzSeconds = 60;

volatile std::sig_atomic_t told_to_stop = 0;

/// Hidden, so that replaying the folder replays only the findings.
fs::path working_corpus(const std::string& out, const std::string& target) {
  return fs::absolute(out) / ".corpus" / target;
}

/// The case that a target runs for an input.
Case case_run_by(const std::string& target, const std::string& input) {
  Case given = parse_case(input);
  if (given.kernel) return given;
  return target == "specs" ? tensors_of(given) : scaled_to_fit(given);
}

class FuzzSession {
 public:
  explicit FuzzSession(const Arguments& arguments)
      : arguments_(arguments),
        log_(arguments),
        backend_(backend_factory(arguments)()),
        next_seed_(arguments.seed ? *arguments.seed : std::random_device{}() % 1'000'000) {}

  /// A fuzzer stops at its first failure, so it is started again, told to pass over that one.
  void run(const std::string& target, double seconds) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
    const auto left = [&] {
      return std::chrono::duration<double>(deadline - Clock::now()).count();
    };
    for (int job = 0; job < arguments_.jobs; ++job) start(target, seconds);
    while (fuzzers_.any_running()) {
      if (collect(target, fuzzers_.wait()) && left() >= 1 && told_to_stop == 0)
        start(target, left());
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
    const fs::path grown = working_corpus(log_.folder(), target);
    fs::create_directories(grown);
    std::vector<std::string> words = search_options(next_seed_++, seconds);
    words.insert(words.end(), {grown, seed_folder(target)});
    for (const std::string& folder : arguments_.files) words.push_back(fs::absolute(folder));
    for (const std::string& fault : arguments_.faults) words.push_back("--fault=" + fault);
    for (const std::string& signature : seen_) words.push_back("--known=" + signature);
    fuzzers_.start(target, words);
  }

  /// Whether to go on. A crash would only come back.
  bool collect(const std::string& target, const FuzzerEnd& end) {
    cases_ += end.inputs_run();
    refused_ += static_cast<int64_t>(end.number_after("tilecheck refused:"));
    if (!end.input) {
      if (end.succeeded || told_to_stop != 0) return false;
      end.fail(target);
    }
    const std::string origin = fmt::format("found by the {} fuzzer", target);
    if (!end.signature().empty()) {
      const Case test_case = case_run_by(target, *end.input);
      if (const auto finding = judge(test_case, validate(test_case), *backend_).finding) {
        if (seen_.insert(end.signature()).second)
          log_.add(tilecheck::shrink({test_case, *finding}, *backend_), origin);
        return true;
      }
    }
    const std::string report =
        write_under_free_name(fs::path(log_.folder()) / ("crash-" + target), ".log", end.log);
    const Finding crash{.kind = end.log.find("libFuzzer: timeout") != std::string::npos
                                    ? FindingKind::hang
                                    : FindingKind::crash,
                        .detail = target,
                        .message = fmt::format("tilecheck itself failed: {}\nthe report is in {}",
                                               end.text_after("SUMMARY: "), report)};
    if (seen_.insert(crash.signature()).second) log_.add_raw(crash, *end.input, origin);
    return false;
  }

  const Arguments& arguments_;
  FindingLog log_;
  std::unique_ptr<Backend> backend_;
  uint64_t next_seed_;
  FuzzerProcesses fuzzers_;
  std::set<std::string> seen_;
  int64_t cases_ = 0;
  int64_t refused_ = 0;
};

std::set<fs::path> names_in(const fs::path& folder) {
  std::set<fs::path> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

/// libFuzzer names its files by their SHA-1. Any other is a user's.
bool is_made_by_libfuzzer(const std::string& name) {
  return name.size() == 40 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// Removes inputs one by one, and only once it is known that others cover as much.
void minimize(const std::string& target, const fs::path& grown) {
  const fs::path kept = grown.string() + ".merging";
  fs::remove_all(kept);
  fs::create_directories(kept);
  const std::set<fs::path> before = names_in(grown);
  FuzzerProcesses fuzzers;
  fuzzers.start(target, {"-merge=1", kept, grown});
  if (const FuzzerEnd end = fuzzers.wait(); !end.succeeded) end.fail(target);
  for (const fs::path& name : before) {
    if (is_made_by_libfuzzer(name) && !fs::exists(kept / name)) fs::remove(grown / name);
  }
  fs::remove_all(kept);
}

ExitStatus merge(const Arguments& arguments, const std::vector<std::string>& targets) {
  const std::string out = arguments.out.empty() ? kDefaultOut : arguments.out;
  std::vector<JsonObject> merged;
  for (const std::string& target : targets) {
    const fs::path grown = working_corpus(out, target);
    if (!fs::is_directory(grown)) continue;
    const int64_t before = std::ssize(names_in(grown));
    minimize(target, grown);
    const int64_t after = std::ssize(names_in(grown));
    merged.emplace_back().add("target", target).add("before", before).add("after", after);
    if (!arguments.json)
      fmt::print("{}: kept {} of {}\n", target, grouped(after), counted(before, "input"));
  }
  if (merged.empty()) throw InvalidInput(out, "holds no working corpus; run `fuzz` first");
  if (arguments.json) JsonObject().add("merged", merged).print();
  return kNothingFound;
}

}  // namespace

ExitStatus fuzz(const Arguments& arguments) {
  std::vector<std::string> targets;
  targets.reserve(kTargets.size());
  for (const std::string& name : arguments.targets)
    targets.emplace_back(kTargets.at(find_name(name, kTargets, "target", "--target")));
  if (targets.empty()) targets.assign(kTargets.begin(), kTargets.end());
  if (arguments.merge) return merge(arguments, targets);
  for (const std::string& folder : arguments.files) {
    if (!fs::is_directory(folder))
      throw InvalidInput(folder, "seeds come in a folder, and this is none");
  }
  // Ctrl-C reaches the children too, and they then end in good order.
  std::signal(SIGINT, [](int /*signal*/) { told_to_stop = 1; });
  FuzzSession session(arguments);
  const auto start = Clock::now();
  const double seconds =
      arguments.seconds.value_or(kDefaultFuzzSeconds) / static_cast<double>(targets.size());
  for (const std::string& target : targets) {
    if (told_to_stop != 0) break;
    fmt::print(stderr, "fuzzing {} for {:.0f} s under ASan and UBSan\n", target, seconds);
    session.run(target, seconds);
  }
  return session.finish(std::chrono::duration<double>(Clock::now() - start).count());
}

}  // namespace tilecheck::cli
