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
  if (!arguments.out.empty())
    fmt::print(stderr, "  replay: {}\n", replay_command(arguments, arguments.out));
  if (arguments.json) {
    Json found = failure_json(failure);
    found["needs"] = needs_json(trigger.needs);
    print_json({{"verdict", "fail"},
                {"findings", Json::array({found})},
                {"file", arguments.out},
                {"case", json_of(test_case)}});
  } else if (arguments.out.empty()) {
    fmt::print("{}", to_json(test_case));
  }
}

}  // namespace

ExitStatus shrink(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  const Case original = load_runnable_case(arguments.files.at(0));
  std::error_code ignored;
  if (!is_placeholder(arguments.out) && std::filesystem::exists(arguments.out, ignored))
    refuse_to_overwrite("-o", arguments.out);
  const Verdict verdict = judge(original, *backend);
  if (verdict.refusal && verdict.refusal->setup_error) throw HarnessError(verdict.refusal->reason);
  if (!verdict.finding) {
    report_nothing_to_shrink(arguments, verdict);
    return kNothingFound;
  }
  auto [failure, trigger] =
      shrunk_with_trigger({original, *verdict.finding}, *backend, arguments.seconds.value_or(60));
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
  const std::string source = exported(arguments.files.at(0), arguments.export_to, arguments);
  if (arguments.json) {
    print_json({{"source", source}});
  } else {
    fmt::print("{}", source);
  }
  return kNothingFound;
}

}  // namespace tilecheck
