// `fuzz`: turns what the libFuzzer programs stop on into findings, and minimizes their corpora.

#include <fmt/format.h>

#include <chrono>

#include <filesystem>
#include <set>

#include "case/case_file.hpp"
#include "cli/campaign/earlier_failures.hpp"
#include "cli/campaign/recorder.hpp"
#include "cli/campaign/run_settings.hpp"
#include "cli/commands.hpp"
#include "cli/fuzzer_process.hpp"
#include "cli/interrupt.hpp"
#include "cli/locations.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/summary.hpp"
#include "cli/output/table.hpp"
#include "cli/output/terminal.hpp"
#include "core/files.hpp"
#include "properties/generate/mutate.hpp"
#include "properties/generate/mutate_specs.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr double kDefaultFuzzSeconds = 60;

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

/// libFuzzer would pass over them without a word.
void warn_of_unusable_seeds(const std::string& folder) {
  for (const std::string& path : json_files_in(folder)) {
    std::error_code ignored;
    try {
      load_case(path);
    } catch (const InvalidInput& error) {
      warn(fmt::format("not a seed: {}", error.what()));
      continue;
    }
    if (fs::file_size(path, ignored) > kLargestFuzzInput) {
      warn(fmt::format("not a seed: {}: it has over {} bytes", path, grouped(kLargestFuzzInput)));
      continue;
    }
    try {
      parse_case(read_file(path, kLargestFuzzInput));
    } catch (const InvalidInput&) {
      warn(fmt::format("not a seed: {}: a fuzzer cannot open the .npy file that it names", path));
    }
  }
}

RunRecord new_fuzz_record(const Arguments& arguments, const std::vector<std::string>& targets) {
  RunRecord record = new_record(arguments, seed_of(arguments));
  record.settings.command = "fuzz";
  record.settings.properties = targets;
  std::ranges::sort(record.settings.properties);
  return record;
}

class FuzzSession {
 public:
  FuzzSession(const Arguments& arguments, const std::vector<std::string>& targets)
      : arguments_(arguments),
        backend_(backend_factory(arguments)()),
        junit_(arguments.junit),
        recorder_(arguments, new_fuzz_record(arguments, targets)),
        next_seed_(recorder_.record().settings.seed) {}

  /// Those that still fail are findings, which the fuzzers need not find again.
  void replay_saved_failures() {
    EarlierFailures earlier(recorder_, Scope{});
    for (Discovery saved : earlier.to_replay()) {
      const Case& test_case = saved.failure.test_case;
      const Verdict verdict = judge(test_case, validate(test_case), *backend_);
      if (verdict.word() == "pass") tell(earlier.note_pass(saved));
      const std::optional<Finding>& finding = verdict.finding;
      if (!finding || !seen_.insert(finding->signature()).second) continue;
      saved.failure.finding = *finding;
      saved.label = finding->signature();
      shrink_and_tell(totals_.discoveries.emplace_back(std::move(saved)));
    }
    save();
  }

  /// A fuzzer stops at its first failure, so it is started again, told to pass over that one.
  void run(const std::string& target, double seconds) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
    const auto left = [&] {
      return std::chrono::duration<double>(deadline - Clock::now()).count();
    };
    for (int job = 0; job < arguments_.jobs; ++job) start(target, seconds);
    while (fuzzers_.any_running()) {
      const bool goes_on = collect(target, fuzzers_.wait());
      save();
      if (goes_on && left() >= 1 && !interrupted) start(target, left());
    }
  }

  ExitStatus finish() {
    recorder_.finish(totals_, !interrupted);
    const RunRecord& record = recorder_.record();
    const auto findings = shown_findings(record.totals, recorder_.folder(), arguments_);
    if (arguments_.json) {
      add_summary(JsonObject().add("seed", record.settings.seed), totals_, record.cpu_seconds,
                  findings)
          .print();
    } else {
      say(fmt::format("{} in {:.1f} s, {} refused, {}\n", counted(totals_.cases, "input"),
                      totals_.seconds, grouped(totals_.refused),
                      counted(std::ssize(findings), "distinct failure")));
    }
    junit_.write("fuzz", junit_cases(totals_, findings), totals_.seconds);
    recorder_.require_saved();
    return findings.empty() ? kNothingFound : kFinding;
  }

 private:
  void save() {
    totals_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    recorder_.save(totals_, true);
  }

  void start(const std::string& target, double seconds) {
    const fs::path grown = working_corpus(recorder_.folder(), target);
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
    const std::string finder = fmt::format("the {} fuzzer", target);
    totals_.cases += end.inputs_run();
    totals_.by_property[finder] += end.inputs_run();
    totals_.refused += static_cast<int64_t>(end.number_after("tilecheck refused:"));
    if (!end.input) {
      if (end.succeeded || interrupted) return false;
      end.fail(target);
    }
    if (!end.signature().empty()) {
      const Case test_case = case_run_by(target, *end.input);
      if (const auto finding = judge(test_case, validate(test_case), *backend_).finding) {
        if (seen_.insert(end.signature()).second) add_failure({test_case, *finding}, finder);
        return true;
      }
    }
    const bool hung = end.log.find("libFuzzer: timeout") != std::string::npos;
    const Finding crash{.kind = hung ? FindingKind::hang : FindingKind::crash,
                        .detail = target,
                        .message = "tilecheck itself failed: " + end.text_after("SUMMARY: ")};
    if (!seen_.insert(crash.signature()).second) return false;
    Discovery& discovery = add_discovery({.finding = crash}, finder);
    discovery.shrunk = true;
    recorder_.save_bytes(discovery, *end.input);
    if (const std::string log = recorder_.save_log("crash-" + target, end.log); !log.empty())
      discovery.failure.finding.message += "\nthe report is in " + log;
    tell(discovery);
    return false;
  }

  Discovery& add_discovery(const Failure& failure, const std::string& finder) {
    return totals_.discoveries.emplace_back(Discovery{
        .failure = failure, .label = failure.finding.signature(), .property = finder, .count = 1});
  }

  void add_failure(const Failure& failure, const std::string& finder) {
    Discovery& discovery = add_discovery(failure, finder);
    recorder_.save_case(discovery);
    save();
    shrink_and_tell(discovery);
  }

  void shrink_and_tell(Discovery& discovery) {
    if (!discovery.shrunk) {
      discovery.failure = tilecheck::shrink(discovery.failure, *backend_);
      discovery.shrunk = true;
      recorder_.save_case(discovery);
    }
    tell(discovery);
  }

  void tell(const Discovery& discovery) const {
    tell(ShownFinding(discovery, recorder_.folder(), arguments_).full_text() + "\n");
  }

  void tell(const std::string& lines) const {
    if (!arguments_.json) say(lines);
  }

  const Arguments& arguments_;
  std::unique_ptr<Backend> backend_;
  JunitFile junit_;
  Recorder recorder_;
  uint64_t next_seed_;
  FuzzerProcesses fuzzers_;
  std::set<std::string> seen_;
  CampaignTotals totals_;
  Clock::time_point start_ = Clock::now();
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
  const FileLock lock(grown.string() + ".lock");
  if (lock.is_held_by_another())
    throw HarnessError("another process is minimizing " + grown.string());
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

ExitStatus minimize_corpora(const Arguments& arguments, const std::vector<std::string>& targets) {
  const std::string out = out_folder(arguments);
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
  targets.reserve(kFuzzTargets.size());
  for (const std::string& name : arguments.targets)
    targets.emplace_back(kFuzzTargets.at(find_name(name, kFuzzTargets, "target", "--target")));
  if (targets.empty()) targets.assign(kFuzzTargets.begin(), kFuzzTargets.end());
  if (arguments.merge) return minimize_corpora(arguments, targets);
  for (const std::string& folder : arguments.files) {
    if (!fs::is_directory(folder))
      throw InvalidInput(folder, "seeds come in a folder, and this is none");
    warn_of_unusable_seeds(folder);
  }
  catch_interrupts();
  FuzzSession session(arguments, targets);
  session.replay_saved_failures();
  const double seconds =
      arguments.seconds.value_or(kDefaultFuzzSeconds) / static_cast<double>(targets.size());
  for (const std::string& target : targets) {
    if (interrupted) break;
    // If it is not built, this throws before anything is promised.
    fuzzer_path(target);
    fmt::print(stderr, "fuzzing {} for {:.0f} s under ASan and UBSan\n", target, seconds);
    session.run(target, seconds);
  }
  return session.finish();
}

}  // namespace tilecheck::cli
