#include <filesystem>

#include "case/case_file.hpp"
#include "case/kernel.hpp"
#include "case/workload.hpp"
#include "cli/commands.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/named_files.hpp"
#include "cli/output/table.hpp"
#include "properties/shrink/reproduce.hpp"

namespace tilecheck::cli {
namespace {

std::string size_of(const Case& test_case) {
  if (const auto& kernel = test_case.kernel) {
    return fmt::format("{} in {}", counted(std::ssize(kernel->statements), "statement"),
                       counted(std::ssize(kernel->loops), "loop"));
  }
  return fmt::format("{} and {}", counted(std::ssize(test_case.steps), "step"),
                     counted(workload_of(test_case, validate(test_case)).elements, "element"));
}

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
  if (arguments.json) JsonObject().add("verdict", verdict.word()).add_raw("findings", "[]").print();
}

void report_shrunk(const Arguments& arguments, const Case& original, const Failure& failure,
                   const Trigger& trigger) {
  const auto& [test_case, finding] = failure;
  fmt::print(stderr, "FAIL {}, shrunk from {} to {}\n{}", finding.signature(), size_of(original),
             size_of(test_case), finding_text(finding, test_case) + trigger_line(trigger, "  "));
  if (!arguments.out.empty())
    fmt::print(stderr, "  replay: {}\n", replay_command(arguments, arguments.out));
  if (arguments.json) {
    JsonObject()
        .add("verdict", "fail")
        .add("findings", std::vector{failure_json(failure).add("needs", needs_json(trigger.needs))})
        .add("file", arguments.out)
        .add_raw("case", one_line_json(test_case))
        .print();
  } else if (arguments.out.empty()) {
    fmt::print("{}", to_json(test_case));
  }
}

}  // namespace

ExitStatus shrink(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  const Case original = load_case(arguments.files.at(0));
  std::error_code ignored;
  if (!is_placeholder(arguments.out) && std::filesystem::exists(arguments.out, ignored))
    refuse_to_overwrite("-o", arguments.out);
  const Verdict verdict = judge(original, validate(original), *backend);
  if (verdict.refusal && verdict.refusal->setup_error) throw HarnessError(verdict.refusal->reason);
  if (!verdict.finding) {
    report_nothing_to_shrink(arguments, verdict);
    return kNothingFound;
  }
  const double seconds = arguments.seconds.value_or(60);
  CompileCosts costs;
  Attempts attempts(*backend, costs);
  Failure failure{original, *verdict.finding};
  if (backend->capabilities().external) {
    Reproducer reproducer(*backend, costs, seconds);
    const std::optional<Failure> steady =
        failure.finding.intermittent ? std::nullopt : reproducer.shown_steadily(failure);
    failure = reproducer.shrunk(steady ? *steady : reproducer.measured(failure), attempts);
  } else {
    failure = tilecheck::shrink(failure, attempts, seconds);
  }
  const Trigger trigger = find_trigger(failure, attempts, seconds);
  if (!arguments.out.empty()) save_shrunk(arguments.out, failure.test_case);
  report_shrunk(arguments, original, failure, trigger);
  return kFinding;
}

}  // namespace tilecheck::cli
