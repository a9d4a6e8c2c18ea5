#include "cli/campaign/earlier_failures.hpp"
#include "cli/campaign/known.hpp"
#include "cli/campaign/recorder.hpp"
#include "cli/campaign/resume.hpp"
#include "cli/campaign/run_settings.hpp"
#include "cli/commands.hpp"
#include "cli/interrupt.hpp"
#include "cli/output/coverage_report.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/summary.hpp"
#include "cli/output/table.hpp"
#include "cli/output/terminal.hpp"

namespace tilecheck::cli {
namespace {

constexpr double kDefaultSeconds = 10;

class CheckSession {
 public:
  explicit CheckSession(const Arguments& arguments)
      : arguments_(arguments),
        make_backend_(backend_factory(arguments)),
        junit_(arguments.junit),
        known_(arguments.known),
        recorder_(arguments, new_record(arguments, seed_of(arguments))),
        earlier_(recorder_, scope_of(arguments)),
        earlier_seconds_(record().totals.seconds) {}

  ExitStatus run() {
    if (arguments_.resume) say_where_it_starts();
    CampaignTotals totals = record().totals;
    try {
      known_.replay(make_backend_);
      totals = run_campaign(options(), make_backend_, listener());
    } catch (const HarnessError& error) {
      // The backend never started, so the folder stays as it was.
      totals.lost = error.what();
      return conclude(totals, false);
    }
    const bool finished = !interrupted && totals.lost.empty();
    recorder_.finish(std::move(totals), finished);
    return conclude(record().totals, true);
  }

 private:
  const RunRecord& record() const { return recorder_.record(); }

  CampaignOptions options() const {
    return {.seed = record().settings.seed,
            .scope = scope_of(arguments_),
            .properties = arguments_.properties,
            .cases = arguments_.cases,
            .seconds = arguments_.seconds,
            .jobs = arguments_.jobs,
            .shrink_seconds = arguments_.shrink_seconds.value_or(kDefaultShrinkSeconds),
            .known = known_.unfixed(),
            .interrupted = &interrupted,
            .shard = record().settings.shard,
            .resumed = record().totals,
            .saved = earlier_.to_replay()};
  }

  CampaignListener listener() {
    return {
        .discovered =
            [this](Discovery& discovery) {
              recorder_.save_case(discovery);
              tell(shown(discovery).full_text() + "\n");
            },
        .progressed =
            [this](const CampaignTotals& totals, bool news) {
              recorder_.save(totals, news);
              progress_->show(progress_text(totals), totals.seconds - earlier_seconds_);
            },
        .sighted = [this](Discovery& discovery) { recorder_.save_case(discovery); },
        .dismissed = [this](const Discovery& discovery) { recorder_.discard_unshrunk(discovery); },
        .replayed = [this](const Discovery& saved, bool passes) { replayed(saved, passes); }};
  }

  ShownFinding shown(const Discovery& discovery) const {
    return {discovery, recorder_.folder(), arguments_};
  }

  void tell(const std::string& lines) const {
    if (!arguments_.json) say(lines);
  }

  void say_where_it_starts() const {
    const std::string title = run_title(record().settings);
    const std::string cases = counted(record().totals.cases, "case");
    std::string line = fmt::format("resuming {} after {}", title, cases);
    if (!recorder_.resumes()) {
      line = fmt::format("nothing to resume in {}; starting {}", recorder_.folder(), title);
    } else if (fraction_done(record().totals) >= 1) {
      line = fmt::format("{} has ended after {}; a larger --cases or --time goes on", title, cases);
    }
    say(line + "\n", stderr);
  }

  void replayed(const Discovery& saved, bool passes) {
    tell(passes ? earlier_.note_pass(saved)
                : shown(saved).full_text() + "  it was saved earlier, and still fails\n\n");
  }

  double fraction_done(const CampaignTotals& totals) const {
    double done = arguments_.seconds ? totals.seconds / std::max(*arguments_.seconds, 1e-3) : 0;
    if (arguments_.cases) {
      const int64_t share =
          std::max<int64_t>(record().settings.shard.share_of(*arguments_.cases), 1);
      done = std::max(done, static_cast<double>(totals.cases) / static_cast<double>(share));
    }
    return std::min(done, 1.0);
  }

  std::string progress_text(const CampaignTotals& totals) const {
    const auto unshrunk = std::ranges::find(totals.discoveries, false, &Discovery::shrunk);
    if (unshrunk != totals.discoveries.end())
      return fmt::format("shrinking {}, after {}", unshrunk->label, counted(totals.cases, "case"));
    return fmt::format("{:.0f}% {}", 100 * fraction_done(totals), status_text(totals));
  }

  ExitStatus conclude(const CampaignTotals& totals, bool has_run) {
    progress_.reset();
    const std::vector<ShownFinding> findings =
        shown_findings(totals, recorder_.folder(), arguments_);
    if (arguments_.json) {
      print_json(totals, findings);
    } else if (has_run) {
      print_text(totals, findings);
    }
    std::vector<JunitCase> cases = junit_cases(totals, findings, arguments_.strict);
    for (const Discovery& fixed : earlier_.fixed()) cases.push_back({shown(fixed).path});
    junit_.write("check", cases, totals.seconds);
    recorder_.require_saved();
    return status_of(totals, findings, arguments_.strict);
  }

  void print_json(const CampaignTotals& totals, const std::vector<ShownFinding>& findings) const {
    std::vector<JsonObject> fixed;
    for (const Discovery& saved : earlier_.fixed())
      fixed.emplace_back().add("signature", saved.label).add("file", shown(saved).path);
    const RunSettings& settings = record().settings;
    JsonObject object;
    add_summary(object.add("seed", settings.seed), totals, record().cpu_seconds, findings);
    if (const std::string trouble = why_no_pass(totals); !trouble.empty())
      object.add("error", trouble);
    add_calls(object, totals)
        .add("known", known_.json(totals))
        .add("fixed", fixed)
        .add("unconfirmed", counts_object(totals.unconfirmed))
        .add("setup_errors", counts_object(totals.setup_errors))
        .add("shard", settings.shard.number)
        .add("shards", settings.shard.count)
        .add("finished", record().finished)
        .add("coverage", coverage_json(totals))
        .print();
  }

  void print_text(const CampaignTotals& totals, const std::vector<ShownFinding>& findings) const {
    const char* stop = totals.lost.empty() ? " (interrupted)" : " (the backend was lost)";
    say(fmt::format("{}\n{}: {}{}\n{}", coverage_text(totals), run_title(record().settings),
                    status_text(totals), record().finished ? "" : stop, calls_line(totals)));
    for (const ShownFinding& finding : findings) say(finding.brief_text());
    for (const Discovery& fixed : earlier_.fixed())
      say(fmt::format("  FIXED {}: {} now passes\n", fixed.label, shown(fixed).path));
    say(known_.text(totals) + mishaps_text(totals));
    if (!record().finished) say(fmt::format("to go on: {}\n", command_to_go_on()));
  }

  /// With the options that a record does not hold.
  std::string command_to_go_on() const {
    std::string command = resume_command(record(), recorder_.folder());
    if (arguments_.jobs != 1) command += fmt::format(" --jobs {}", arguments_.jobs);
    if (arguments_.strict) command += " --strict";
    if (!arguments_.junit.empty()) command += " --junit " + shell_word(arguments_.junit);
    return command;
  }

  const Arguments& arguments_;
  BackendFactory make_backend_;
  JunitFile junit_;
  KnownFailures known_;
  Recorder recorder_;
  EarlierFailures earlier_;
  double earlier_seconds_;
  std::optional<ProgressLine> progress_{std::in_place};
};

}  // namespace

ExitStatus check(const Arguments& arguments) {
  Arguments settled = arguments.resume ? resumed_arguments(arguments) : arguments;
  if (!settled.cases && !settled.seconds) settled.seconds = kDefaultSeconds;
  catch_interrupts();
  return CheckSession(settled).run();
}

}  // namespace tilecheck::cli
