#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

#include "case/case_file.hpp"
#include "cli/campaign/record_file.hpp"
#include "cli/commands.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/junit.hpp"
#include "cli/output/kernel_report.hpp"
#include "cli/output/named_files.hpp"
#include "cli/output/table.hpp"
#include "cli/output/terminal.hpp"
#include "core/files.hpp"
#include "core/npy.hpp"
#include "properties/campaign/campaign.hpp"
#include "properties/shrink/reproduce.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> case_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const auto before = std::ssize(files);
    for (auto entry = fs::recursive_directory_iterator(path); entry != end(entry); ++entry) {
      const fs::path& file = entry->path();
      if (file.filename() == kRecordFolder || file.filename() == ".corpus")
        entry.disable_recursion_pending();
      const bool is_json = file.extension() == ".json" || file.extension() == ".JSON";
      if (is_json && !entry->is_directory(ignored) && !file.filename().string().starts_with('.'))
        files.push_back(file);
    }
    // A campaign that has found nothing is no mistake.
    if (std::ssize(files) == before && record_paths(path).empty())
      throw InvalidInput(path, "the folder holds no .json file");
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

std::vector<JsonObject> steps_json(const Case& test_case, const Verdict& verdict) {
  std::vector<JsonObject> steps;
  for (size_t index = 0; index < test_case.steps.size(); ++index) {
    JsonObject& step = steps.emplace_back().add("op", name_of(test_case.steps[index].op));
    const std::optional<Counters>& counters = verdict.steps[index].counters;
    if (!counters) continue;
    step.add("programs", counters->programs)
        .add("cache_hits", counters->cache_hits)
        .add("allocations", counters->allocations)
        .add("host_bytes", counters->host_bytes)
        .add("dram_bytes_read", counters->dram_bytes_read)
        .add("dram_bytes_written", counters->dram_bytes_written)
        .add("peak_l1_bytes", counters->peak_l1_bytes)
        .add("modelled_us", counters->modelled_us);
  }
  return steps;
}

std::string cost_table(const Case& test_case, const Verdict& verdict) {
  std::vector<Row> rows{{"step", "op", "result", "programs", "cache hits", "allocations",
                         "host bytes", "DRAM read", "DRAM written", "peak L1", "modelled us"}};
  double op_time = 0;
  for (size_t index = 0; index < test_case.steps.size(); ++index) {
    const Step& step = test_case.steps[index];
    const std::optional<Counters>& used = verdict.steps[index].counters;
    if (!used) continue;
    if (is_device_op(step.op) || step.op == Op::execute_trace) op_time += used->modelled_us;
    rows.push_back({std::to_string(index), std::string(name_of(step.op)), step.out,
                    grouped(used->programs), grouped(used->cache_hits), grouped(used->allocations),
                    grouped(used->host_bytes), grouped(used->dram_bytes_read),
                    grouped(used->dram_bytes_written), grouped(used->peak_l1_bytes),
                    fmt::format("{:.1f}", used->modelled_us)});
  }
  if (rows.size() == 1) return "";
  return table(rows, "rll", "  ") +
         fmt::format("  the ops take {:.1f} us in the cost model; that is not a measurement\n",
                     op_time);
}

void dump(const fs::path& folder, const Plan& plan, const Verdict& verdict) {
  for (const auto& [id, values] : verdict.final_values) {
    const std::string path = folder / (file_name_for(plan.tensors[id].name) + ".npy");
    write_or_refuse("--dump", path, to_npy(*values));
  }
}

std::string verdict_text(const std::string& file, const Case& test_case, const Verdict& verdict,
                         bool brief) {
  if (test_case.kernel) return kernel_text(file, *test_case.kernel, verdict, brief);
  if (const auto& refusal = verdict.refusal; refusal && !verdict.finding) {
    return fmt::format("{} {}\n  {}{}\n", verdict.word(), file,
                       refusal->step ? fmt::format("step {}: ", *refusal->step) : "",
                       refusal->reason);
  }
  const std::string costs = brief ? "" : cost_table(test_case, verdict);
  std::string warnings;
  for (const Finding& warning : verdict.warnings(test_case))
    warnings +=
        fmt::format("  warning unjudged: {}{}\n", step_prefix(warning, test_case), warning.message);
  if (!verdict.finding) return fmt::format("pass {}\n{}{}", file, warnings, costs);
  return fmt::format("FAIL {}: {}\n{}{}{}", file, verdict.finding->signature(),
                     finding_text(*verdict.finding, test_case), warnings, costs);
}

JunitCase verdict_junit(const std::string& file, const Case& test_case, const Verdict& verdict,
                        bool strict) {
  using enum JunitCase::Outcome;
  if (verdict.proves_a_fix()) return {file};
  const std::string text = verdict_text(file, test_case, verdict, true);
  if (const auto& finding = verdict.finding)
    return {file, failure, std::string(name_of(finding->kind)), finding->message, text};
  if (!verdict.refusal)
    return {file, strict ? failure : skipped, "unjudged", verdict.warnings(test_case)[0].message,
            text};
  if (verdict.refusal->setup_error)
    return {file, error, "setup_error", verdict.refusal->reason, text};
  return {file, strict ? failure : skipped, "refused", verdict.refusal->reason, text};
}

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
      test_case = load_case(file);
    } catch (const InvalidInput& error) {
      return reject(file, error.what());
    }
    const auto start = std::chrono::steady_clock::now();
    const Plan plan = validate(test_case);
    Verdict verdict = judge(test_case, plan, *backend_, {.keep_values = !arguments_.dump.empty()});
    if (verdict.finding && backend_->capabilities().external)
      look_closer(test_case, *verdict.finding);
    count(verdict);
    tests_.push_back(verdict_junit(file, test_case, verdict, arguments_.strict));
    tests_.back().seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (arguments_.json) {
      print_json(file, test_case, verdict);
    } else {
      say(verdict_text(file, test_case, verdict, several_));
    }
    std::fflush(stdout);
    const fs::path folder = fs::path(arguments_.dump) / (several_ ? dump_name(file) : "");
    dump(folder, plan, verdict);
    if (test_case.kernel && !arguments_.dump.empty())
      dump_kernel(folder, *test_case.kernel, verdict);
  }

  /// A failure may be the work of the cases before it, or of chance. It counts all the same.
  void look_closer(Case& test_case, Finding& finding) {
    const History earlier = test_case.history.empty() ? backend_->history() : History{};
    if (finding.lost_device || (earlier.empty() && test_case.repeat == 1)) return;
    CompileCosts costs;
    Reproducer reproducer(*backend_, costs, kDefaultShrinkSeconds);
    const Failure seen{test_case, finding};
    std::optional<Failure> known;
    if (test_case.repeat > 1) {
      if (!finding.intermittent) known = reproducer.shown_steadily(seen);
    } else {
      known = reproducer.shown_afresh(seen);
    }
    if (!known) known = reproducer.explained(seen, earlier);
    test_case.history = known->test_case.history;
    finding = known->finding;
  }

  void count(const Verdict& verdict) {
    ++verdicts_[verdict.word()];
    const auto has_doubt = [](const CallOutcome& call) { return !call.doubt.empty(); };
    unjudged_ += std::ranges::any_of(verdict.calls, has_doubt) ? 1 : 0;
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

  static JsonObject line(const std::string& file, std::string_view verdict,
                         const std::vector<JsonObject>& findings,
                         const std::vector<JsonObject>& warnings,
                         const std::vector<JsonObject>& steps) {
    return JsonObject()
        .add("file", file)
        .add("verdict", verdict)
        .add("findings", findings)
        .add("warnings", warnings)
        .add("steps", steps);
  }

  void reject(const std::string& file, const char* reason) {
    ++verdicts_["invalid"];
    if (arguments_.json) line(file, "invalid", {}, {}, {}).add("reason", reason).print();
    std::fflush(stdout);
    say(fmt::format("invalid: {}\n", reason), stderr);
    tests_.push_back({file, JunitCase::Outcome::error, "invalid", reason, reason});
  }

  static void print_json(const std::string& file, const Case& test_case, const Verdict& verdict) {
    if (test_case.kernel) return kernel_json(file, *test_case.kernel, verdict).print();
    std::vector<JsonObject> findings;
    if (verdict.finding) findings.push_back(failure_json({test_case, *verdict.finding}));
    std::vector<JsonObject> warnings;
    for (const Finding& warning : verdict.warnings(test_case))
      warnings.push_back(finding_json(warning));
    JsonObject object =
        line(file, verdict.word(), findings, warnings, steps_json(test_case, verdict));
    if (verdict.refusal) object.add("reason", verdict.refusal->reason);
    object.print();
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

ExitStatus replay(const Arguments& arguments) {
  const std::vector<std::string> files = case_files(arguments.files);
  return Replayer(arguments, files.size() != 1).replay_all(files);
}

}  // namespace tilecheck::cli
