#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

#include "campaign/earlier_failures.hpp"
#include "campaign/fuzzers.hpp"
#include "campaign/recorder.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/runs.hpp"
#include "campaign/working_corpus.hpp"
#include "case/case_file.hpp"
#include "core/files.hpp"
#include "core/locations.hpp"
#include "core/terminal.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// The case that a target runs for an input.
Case case_run_by(const std::string& target, const std::string& input) {
  Case given = parse_case(input);
  if (given.world() == WorldKind::loops) return given;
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

class FuzzSession {
 public:
  FuzzSession(const RunRequest& request, const std::vector<std::string>& targets,
              const std::vector<std::string>& seeds, const RunObserver& observer)
      : request_(request),
        seeds_(seeds),
        observer_(observer),
        backend_(backend_factory(request)()),

        recorder_(request, new_fuzz_record(request, targets)),
        next_seed_(recorder_.record().settings.seed) {}

  /// Those that still fail are findings, which the fuzzers need not find again.
  void replay_saved_failures() {
    EarlierFailures earlier(recorder_, Scope{});
    for (Discovery saved : earlier.to_replay()) {
      const Case& test_case = saved.failure.test_case;
      const Verdict verdict = judge(test_case, *backend_);
      if (verdict.word() == "pass") observer_.passed(earlier.note_pass(saved));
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
    for (int job = 0; job < request_.jobs; ++job) start(target, seconds);
    while (fuzzers_.any_running()) {
      const bool goes_on = collect(target, fuzzers_.wait());
      save();
      if (goes_on && left() >= 1 && !interrupted) start(target, left());
    }
  }

  RunOutcome finish() {
    recorder_.finish(totals_, !interrupted);
    return {recorder_.record(), recorder_.trouble()};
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
    words.push_back(grown);
    if (target != "processor" && target != "noc") words.push_back(seed_folder(target));
    for (const std::string& folder : seeds_) words.push_back(fs::absolute(folder));
    for (const std::string& fault : request_.faults) words.push_back("--fault=" + fault);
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
      if (const auto finding = judge(test_case, *backend_).finding) {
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
    observer_.found(discovery, false);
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
    observer_.found(discovery, false);
  }

  const RunRequest& request_;
  const std::vector<std::string>& seeds_;
  const RunObserver& observer_;
  std::unique_ptr<Backend> backend_;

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

}  // namespace

/// It removes inputs one by one, and only once it is known that others cover as much.
void minimize_with_libfuzzer(const std::string& target, const std::string& folder) {
  const fs::path kept = folder + ".merging";
  fs::remove_all(kept);
  fs::create_directories(kept);
  const std::set<fs::path> before = names_in(folder);
  FuzzerProcesses fuzzers;
  fuzzers.start(target, {"-merge=1", kept, folder});
  if (const FuzzerEnd end = fuzzers.wait(); !end.succeeded) end.fail(target);
  for (const fs::path& name : before) {
    if (is_named_by_a_fuzzer(name) && !fs::exists(kept / name)) fs::remove(folder / name);
  }
  fs::remove_all(kept);
}

RunOutcome run_fuzzers(const RunRequest& request, const std::vector<std::string>& targets,
                       const std::vector<std::string>& seeds, const RunObserver& observer) {
  std::ranges::for_each(seeds, warn_of_unusable_seeds);
  catch_interrupts();
  FuzzSession session(request, targets, seeds, observer);
  session.replay_saved_failures();
  const double seconds = request.seconds.value() / static_cast<double>(targets.size());
  for (const std::string& target : targets) {
    if (interrupted) break;
    // If it is not built, this throws before anything is promised.
    fuzzer_path(target);
    fmt::print(stderr, "fuzzing {} for {:.0f} s under ASan and UBSan\n", target, seconds);
    session.run(target, seconds);
  }
  return session.finish();
}

}  // namespace tilecheck
