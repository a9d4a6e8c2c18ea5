// The commands that take one case file: `shrink`, `explain` and `export`.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "campaign/saved_cases.hpp"
#include "case/case_file.hpp"
#include "cli/arguments.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"
#include "properties/engine/reproduce.hpp"
#include "properties/nki/judge.hpp"
#include "report/bug_report.hpp"
#include "report/findings.hpp"
#include "report/presenter.hpp"
#include "report/reports.hpp"

namespace tilecheck {
namespace {

/// An empty file, as mktemp leaves, holds nothing to lose.
bool is_placeholder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         std::filesystem::is_empty(path, ignored);
}

void save_shrunk(const std::string& path, const Case& test_case) {
  const std::string text = case_file_text("-o", test_case);
  std::error_code ignored;
  if (is_placeholder(path)) std::filesystem::remove(path, ignored);
  write_or_refuse("-o", path, text);
}

void report_nothing_to_shrink(const Arguments& arguments, const Verdict& verdict) {
  fmt::print(stderr,
             "{} does not fail ({}), so there is nothing to shrink. Does it need a --fault?\n",
             arguments.files.at(0), verdict.word());
  if (arguments.json) print_json({{"verdict", verdict.word()}, {"findings", Json::array()}});
}

void report_shrunk(const Arguments& arguments, const Case& original, const Failure& failure,
                   const Trigger& trigger) {
  const auto& [test_case, finding] = failure;
  fmt::print(stderr, "FAIL {}, shrunk from {} to {}\n{}", finding.signature(),
             presenter_of(original).size_text(original),
             presenter_of(original).size_text(test_case),
             finding_text(finding, test_case) + trigger_line(trigger, "  "));
  if (is_nki_call(test_case)) fmt::print(stderr, "  run: {}\n", nki_command(arguments, test_case));
  if (!arguments.out.empty())
    fmt::print(stderr, "  replay: {}\n", replay_command(arguments, arguments.out));
  if (arguments.json) {
    Json found = failure_json(failure);
    found["needs"] = needs_json(trigger.needs);
    Json line{{"verdict", "fail"},
              {"findings", Json::array({found})},
              {"file", arguments.out},
              {"case", json_of(test_case)}};
    if (is_nki_call(test_case)) line["arguments"] = test_case.loops().call->arguments;
    print_json(line);
  } else if (arguments.out.empty()) {
    fmt::print("{}", to_json(test_case));
  }
}

/// The case is run, so that the report says what this installation does.
Json bug_report_json(const Arguments& arguments) {
  const std::string& file = arguments.files.at(0);
  const std::string pytest = exported(file, runs_ttnn(arguments) ? "ttnn" : "torch", arguments);
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  const Case test_case = load_runnable_case(file);
  const Verdict verdict = judge(test_case, *backend);
  if (verdict.refusal && verdict.refusal->setup_error) throw HarnessError(verdict.refusal->reason);
  if (!verdict.finding) {
    throw InvalidInput(file,
                       fmt::format("it does not fail on {} ({}), so there is nothing to report",
                                   backend->capabilities().name, verdict.word()));
  }
  const Failure failure{test_case, *verdict.finding};
  const std::unique_ptr<Guide> guide = make_guide({.backend = backend->capabilities()});
  Attempts attempts(*backend, *guide);
  const Trigger trigger = find_trigger(failure, attempts, arguments.seconds.value_or(60));
  return {{"source", bug_report(failure, trigger, backend->capabilities(), pytest)},
          {"signature", failure.finding.signature()},
          {"needs", needs_json(trigger.for_grouping())}};
}

}  // namespace

ExitStatus shrink(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  Case original = load_runnable_case(arguments.files.at(0));
  std::error_code ignored;
  if (!is_placeholder(arguments.out) && std::filesystem::exists(arguments.out, ignored))
    refuse_to_overwrite("-o", arguments.out);
  const Verdict verdict = judge(original, *backend);
  if (verdict.refusal && verdict.refusal->setup_error) throw HarnessError(verdict.refusal->reason);
  if (!verdict.finding) {
    report_nothing_to_shrink(arguments, verdict);
    return kNothingFound;
  }
  // Where an NKI kernel cannot be traced again, its stored trace is all that there is to shrink.
  if (verdict.kernel && !verdict.kernel->traced && !original.loops().kernel.statements.empty() &&
      verdict.finding->kind != FindingKind::build_failure)
    original = original.with_subject_of(
        loops::case_of(original.loops().kernel, original.loops().timing_seed));
  auto [failure, trigger] =
      shrunk_with_trigger({original, *verdict.finding}, *backend, arguments.seconds.value_or(60));
  if (is_nki_call(failure.test_case))
    failure.test_case = as_traced(failure.test_case, judge(failure.test_case, *backend));
  if (is_of_a_declared_op(failure.finding))
    failure.test_case.note =
        failure.test_case.note.substr(0, failure.test_case.note.find("\nObserved on ")) +
        observation_of(failure.finding);
  if (!arguments.out.empty()) save_shrunk(arguments.out, failure.test_case);
  report_shrunk(arguments, original, failure, trigger);
  return kFinding;
}

ExitStatus explain(const Arguments& arguments) {
  const Case test_case = load_case(arguments.files.at(0));
  if (arguments.json) {
    print_json(presenter_of(test_case).explanation_json(test_case));
  } else {
    fmt::print("{}", presenter_of(test_case).explanation(test_case));
  }
  return kNothingFound;
}

ExitStatus export_case(const Arguments& arguments) {
  const Json json =
      export_target(arguments.export_to) == "report"
          ? bug_report_json(arguments)
          : Json{{"source", exported(arguments.files.at(0), arguments.export_to, arguments)}};
  if (arguments.json) {
    print_json(json);
  } else {
    fmt::print("{}", json["source"].get<std::string>());
  }
  return kNothingFound;
}

}  // namespace tilecheck
