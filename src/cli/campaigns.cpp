// The commands that work on a campaign folder.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "campaign/fuzzers.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"
#include "campaign/working_corpus.hpp"
#include "cli/arguments.hpp"
#include "report/reports.hpp"
#include "report/summary.hpp"

namespace tilecheck {
namespace {

constexpr double kDefaultCheckSeconds = 10;
constexpr double kDefaultFuzzSeconds = 60;

std::string reproducer_of(const Discovery& found, const BackendChoice& choice) {
  const std::string backend = runs_ttnn(choice) ? "ttnn" : backend_name(choice);
  if (!is_of_a_declared_op(found.failure.finding) || (backend != "ttnn" && backend != "torch"))
    return "";
  try {
    return declared_pytest(noted_case(found), backend, found.file);
  } catch (const std::runtime_error& error) {
    // The finding stands without it.
    warn(fmt::format("no pytest for {}: {}", found.label, error.what()));
    return "";
  }
}

RunObserver observer_for(const Arguments& arguments, ProgressLine& progress) {
  const auto tell = [&](const std::string& lines) {
    if (!arguments.json) say(lines);
  };
  return {.found =
              [&arguments, tell](const Discovery& discovery, bool is_old) {
                tell(ShownFinding(discovery, out_folder(arguments), arguments).full_text() +
                     (is_old ? "  it was saved earlier, and still fails\n\n" : "\n"));
              },
          .passed = tell,
          .progressed = [&](const CampaignTotals& totals, double seconds,
                            double done) { progress.show(progress_text(totals, done), seconds); },
          .reproducer =
              [&arguments](const Discovery& found) { return reproducer_of(found, arguments); }};
}

/// With the options that a record does not hold.
std::string command_to_go_on(const Arguments& arguments, const RunRecord& record) {
  // A fuzzer goes on from its corpus by itself.
  if (record.settings.command == "fuzz") return "";
  std::string command = resume_command(record, out_folder(arguments));
  if (arguments.jobs != 1) command += fmt::format(" --jobs {}", arguments.jobs);
  if (arguments.strict) command += " --strict";
  if (!arguments.junit.empty()) command += " --junit " + shell_word(arguments.junit);
  return command;
}

void require_saved(const RunOutcome& outcome) {
  if (!outcome.unsaved.empty())
    throw HarnessError(outcome.unsaved +
                       "\nThe results are not all saved; the output above has them.");
}

/// It says on standard error why, if the status is 3.
ExitStatus status_of(const CampaignTotals& totals, const std::vector<ShownFinding>& findings,
                     bool strict) {
  const bool fails = !findings.empty() || (strict && totals.refused + totals.unjudged_calls > 0);
  const std::string trouble = why_no_pass(totals);
  if (trouble.empty() || (fails && totals.lost.empty())) return fails ? kFinding : kNothingFound;
  std::fflush(stdout);
  warn(trouble);
  return kCouldNotRun;
}

ExitStatus minimize(const Arguments& arguments, const std::vector<std::string>& targets) {
  Json merged;
  for (const auto& [target, before, after] : minimize_corpora(arguments, targets)) {
    merged.push_back({{"target", target}, {"before", before}, {"after", after}});
    if (!arguments.json)
      fmt::print("{}: kept {} of {}\n", target, grouped(after), counted(before, "input"));
  }
  if (arguments.json) print_json({{"merged", merged}});
  return kNothingFound;
}

/// `run` is given its observer.
template <class Run>
ExitStatus search(const Arguments& arguments, const char* name, const Run& run) {
  const JunitFile junit(arguments.junit);
  catch_interrupts();
  std::optional<ProgressLine> progress(std::in_place);
  const RunOutcome outcome = run(observer_for(arguments, *progress));
  progress.reset();

  const CampaignTotals& totals = outcome.record.totals;
  const std::string folder = out_folder(arguments);
  const std::vector<ShownFinding> findings = shown_findings(totals, folder, arguments);
  if (arguments.json) {
    print_json(check_json(outcome, folder, findings));
  } else if (outcome.has_run) {
    say(check_text(outcome, folder, findings, command_to_go_on(arguments, outcome.record)));
  }
  std::vector<JunitCase> cases = junit_cases(totals, findings, arguments.strict);
  for (const Discovery& fixed : outcome.fixed) cases.push_back({path_of(folder, fixed)});
  junit.write(name, cases, totals.seconds);
  require_saved(outcome);
  return status_of(totals, findings, arguments.strict);
}

ExitStatus fuzz_under_sanitizers(const Arguments& arguments,
                                 const std::vector<std::string>& targets) {
  if (arguments.own_backend || backend_name(arguments) != "sim")
    throw InvalidInput("--target", "only the simulator is fuzzed under ASan and UBSan");
  if (!arguments.ops.empty() || !arguments.dtypes.empty() || !arguments.arch.empty() ||
      arguments.cases || arguments.max_steps || arguments.max_elements ||
      !arguments.known.empty() || arguments.filters != Filters{})
    throw InvalidInput(
        "--target", "under ASan and UBSan, cases cannot be chosen or counted, nor failures known");
  const JunitFile junit(arguments.junit);
  ProgressLine progress;
  const RunOutcome outcome =
      run_fuzzers(arguments, targets, arguments.files, observer_for(arguments, progress));

  const CampaignTotals& totals = outcome.record.totals;
  const std::vector<ShownFinding> findings =
      shown_findings(totals, out_folder(arguments), arguments);
  if (arguments.json) {
    Json json{{"seed", outcome.record.settings.seed}};
    json.update(summary_json(totals, outcome.record.cpu_seconds, findings));
    print_json(json);
  } else {
    say(fmt::format("{} in {:.1f} s, {} refused, {}\n", counted(totals.cases, "input"),
                    totals.seconds, grouped(totals.refused),
                    counted(std::ssize(findings), "distinct failure")));
  }
  junit.write("fuzz", junit_cases(totals, findings), totals.seconds);
  require_saved(outcome);
  return findings.empty() ? kNothingFound : kFinding;
}

}  // namespace

ExitStatus check(const Arguments& given) {
  Arguments arguments = given;
  if (arguments.resume) static_cast<RunRequest&>(arguments) = resumed_request(given);
  if (!arguments.cases && !arguments.seconds && arguments.from.empty())
    arguments.seconds = kDefaultCheckSeconds;
  return search(arguments, "check",
                [&](const RunObserver& observer) { return run_check(arguments, observer); });
}

ExitStatus fuzz(const Arguments& given) {
  Arguments arguments = given;
  if (!arguments.cases && !arguments.seconds) arguments.seconds = kDefaultFuzzSeconds;
  for (const std::string& folder : arguments.files) {
    if (!std::filesystem::is_directory(folder))
      throw InvalidInput(folder, "seeds come in a folder, and this is none");
  }
  std::vector<std::string> targets;
  for (const std::string& name : arguments.targets) {
    const std::string_view target =
        kFuzzTargets.at(find_name(name, kFuzzTargets, "target", "--target"));
    if (std::ranges::count(targets, target) == 0) targets.emplace_back(target);
  }
  if (targets.empty() && (arguments.merge || arguments.sanitize))
    targets.assign(kFuzzTargets.begin(), kFuzzTargets.end());
  if (arguments.merge) return minimize(arguments, targets);
  if (arguments.sanitize || !std::ranges::all_of(targets, is_guided_target))
    return fuzz_under_sanitizers(arguments, targets);
  return search(arguments, "fuzz", [&](const RunObserver& observer) {
    return run_guided(arguments, targets, arguments.files, observer);
  });
}

ExitStatus merge(const Arguments& arguments) {
  const std::string out = out_folder(arguments);
  const JunitFile junit(arguments.junit);
  const CampaignFolder campaign = merge_campaigns(arguments.files, out);
  std::vector<ShownFinding> findings;
  findings.reserve(campaign.findings.size());
  for (const CampaignFinding& finding : campaign.findings)
    findings.emplace_back(finding.discovery, out,
                          finding.run ? request_of(campaign.runs[*finding.run]) : RunRequest());
  if (arguments.json) {
    print_json(merge_json(campaign, out, findings));
  } else {
    say(merge_text(campaign, out, findings));
  }
  std::vector<JunitCase> cases = junit_cases(campaign.totals, findings, arguments.strict);
  for (const std::string& warning : campaign.warnings) {
    warn(warning);
    cases.push_back({.name = warning, .outcome = JunitCase::Outcome::skipped, .message = warning});
  }
  junit.write("merge", cases, campaign.totals.seconds);
  return status_of(campaign.totals, findings, arguments.strict);
}

ExitStatus report(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.files.at(0);
  const std::string path =
      arguments.out.empty() ? (folder / "report.html").string() : arguments.out;
  write_report(folder, path);
  if (arguments.json) {
    print_json({{"file", path}});
  } else {
    say("wrote " + path + "\n");
  }
  return kNothingFound;
}

}  // namespace tilecheck
