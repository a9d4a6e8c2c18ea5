#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "campaign/saved_cases.hpp"
#include "case/case_file.hpp"
#include "cli/arguments.hpp"
#include "core/terminal.hpp"
#include "properties/engine/campaign.hpp"
#include "properties/engine/reproduce.hpp"
#include "properties/nki/judge.hpp"
#include "report/findings.hpp"
#include "report/junit.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

class Replayer {
 public:
  Replayer(const Arguments& arguments, bool several)
      : arguments_(arguments),
        several_(several),
        junit_(arguments.junit),
        make_backend_(backend_factory(arguments)) {}

  ExitStatus replay_all(const std::vector<std::string>& files) {
    try {
      backend_ = make_backend_();
      for (const std::string& file : files) replay(file);
    } catch (const HarnessError& error) {
      tests_.push_back(setup_error_case(error.what()));
      write_junit();
      throw;
    }
    return finish();
  }

 private:
  void replay(const std::string& file) {
    Case test_case;
    try {
      test_case = load_runnable_case(file);
    } catch (const InvalidInput& error) {
      return reject(file, error.what());
    }
    const auto start = std::chrono::steady_clock::now();

    Verdict verdict = judge(test_case, *backend_, {.keep_values = !arguments_.dump.empty()});
    if (verdict.finding && backend_->capabilities().external) {
      Failure known =
          looked_at_closer({test_case, *verdict.finding}, *backend_, kDefaultShrinkSeconds);
      test_case.history = std::move(known.test_case.history);
      verdict.finding = std::move(known.finding);
    }
    count(verdict);
    tests_.push_back(verdict_junit(file, test_case, verdict, arguments_.strict));
    tests_.back().seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (arguments_.json) {
      print_json(verdict_json(file, test_case, verdict));
    } else {
      say(presenter_of(test_case).verdict_text(file, test_case, verdict, several_));
    }
    std::fflush(stdout);
    if (!arguments_.dump.empty())
      presenter_of(test_case).dump(fs::path(arguments_.dump) / (several_ ? dump_name(file) : ""),
                                   test_case, verdict);
  }

  void count(const Verdict& verdict) {
    ++verdicts_[verdict.word()];
    const auto has_doubt = [](const CallOutcome& call) { return !call.doubt.empty(); };
    unjudged_ += std::ranges::any_of(verdict.calls, has_doubt) || is_unjudged(verdict) ? 1 : 0;
    // Whether the simulator was right to refuse a step is judged too.
    const bool is_simulated =
        verdict.refusal && verdict.refusal->step && backend_->capabilities().is_ours();
    has_judged_ = has_judged_ || !verdict.refusal || is_simulated;
  }

  void write_junit() const {
    double seconds = 0;
    for (const JunitCase& test : tests_) seconds += test.seconds;
    junit_.write("replay", tests_, seconds);
  }

  ExitStatus finish() {
    if (several_ && !arguments_.json) {
      fmt::print("{} pass, {} fail, {} refused, {} invalid{}{}\n", verdicts_["pass"],
                 verdicts_["fail"], verdicts_["refused"], verdicts_["invalid"],
                 verdicts_["error"] > 0 ? ", " + counted(verdicts_["error"], "set-up error") : "",
                 unjudged_ > 0 ? fmt::format("; {} with unjudged calls", unjudged_) : "");
    }
    write_junit();
    if (verdicts_["invalid"] > 0) return kBadInput;
    if (verdicts_["error"] > 0 && verdicts_["fail"] == 0) return kCouldNotRun;
    if (verdicts_["fail"] > 0 || (arguments_.strict && verdicts_["refused"] + unjudged_ > 0))
      return kFinding;
    if (has_judged_ || tests_.empty()) return kNothingFound;
    std::fflush(stdout);
    warn("nothing was judged");
    return kCouldNotRun;
  }

  /// Cases in different folders may have one name.
  std::string dump_name(const fs::path& file) {
    std::string name = file.stem();
    for (int n = 2; !dump_names_.insert(name).second; ++n)
      name = fmt::format("{}-{}", file.stem().string(), n);
    return name;
  }

  void reject(const std::string& file, const char* reason) {
    ++verdicts_["invalid"];
    Json line = verdict_line(file, "invalid");
    line["reason"] = reason;
    if (arguments_.json) print_json(line);
    std::fflush(stdout);
    say(fmt::format("invalid: {}\n", reason), stderr);
    tests_.push_back({file, JunitCase::Outcome::error, "invalid", reason, reason});
  }

  const Arguments& arguments_;
  bool several_;
  JunitFile junit_;
  std::vector<JunitCase> tests_;
  BackendFactory make_backend_;
  std::unique_ptr<Backend> backend_;
  /// Cases with an unjudged call.
  int64_t unjudged_ = 0;
  bool has_judged_ = false;
  std::map<std::string_view, int64_t> verdicts_;
  std::set<std::string> dump_names_;
};

}  // namespace

void choose_chip_for_cases(Arguments& arguments) {
  if (arguments.own_backend || backend_name(arguments) != "metal") return;
  for (const std::string& file : case_files(arguments.files)) {
    try {
      const Case first = load_case(file);
      if (first.world() == WorldKind::ops && first.ops().device.arch == Arch::blackhole)
        arguments.arch = "blackhole";
      return;
    } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): its own turn reports it.
    }
  }
}

ExitStatus replay(const Arguments& arguments) {
  const std::vector<std::string> files = case_files(arguments.files);
  return Replayer(arguments, files.size() != 1).replay_all(files);
}

}  // namespace tilecheck
