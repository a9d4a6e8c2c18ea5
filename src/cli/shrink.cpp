#include <filesystem>

#include "case/case_file.hpp"
#include "case/kernel.hpp"
#include "cli/findings.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"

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

[[noreturn]] void refuse_to_overwrite(const std::string& path) {
  throw InvalidInput("-o", path + " exists, and is left as it is; choose another name");
}

}  // namespace

ExitStatus shrink(const Arguments& arguments) {
  const std::string& file = arguments.files.at(0);
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  const Case original = load_case(file);
  // An empty file, as mktemp leaves, holds nothing to lose.
  std::error_code ignored;
  const bool placeholder = std::filesystem::is_regular_file(arguments.out, ignored) &&
                           std::filesystem::is_empty(arguments.out, ignored);
  if (!placeholder && std::filesystem::exists(arguments.out, ignored))
    refuse_to_overwrite(arguments.out);

  const Verdict verdict = judge(original, validate(original), *backend);
  if (verdict.refusal && verdict.refusal->setup_error) throw HarnessError(verdict.refusal->reason);
  if (!verdict.finding) {
    fmt::print(stderr,
               "{} does not fail ({}), so there is nothing to shrink. Does it need a --fault?\n",
               file, verdict.word());
    if (arguments.json)
      JsonObject().add("verdict", verdict.word()).add_raw("findings", "[]").print();
    return kNothingFound;
  }
  const Failure whole{original, *verdict.finding};
  const double seconds = arguments.seconds.value_or(60);
  Attempts attempts(*backend);
  Failure failure = tilecheck::shrink(whole, attempts, seconds);
  if (backend->start_afresh() &&
      !judge(failure.test_case, validate(failure.test_case), *backend).finding) {
    fmt::print(stderr,
               "the shrunk case does not fail in a fresh process, so the original is kept\n");
    failure = whole;
  }
  const Trigger trigger = find_trigger(failure, attempts, seconds);
  const auto& [test_case, finding] = failure;
  const std::string text = to_json(test_case);
  if (placeholder) std::filesystem::remove(arguments.out, ignored);
  if (!arguments.out.empty() && !write_new_file(arguments.out, text))
    refuse_to_overwrite(arguments.out);

  fmt::print(stderr, "FAIL {}, shrunk from {} to {}\n{}", finding.signature(), size_of(original),
             size_of(test_case), finding_text(finding, test_case) + trigger_line(trigger, "  "));
  if (!arguments.out.empty())
    fmt::print(stderr, "  replay: {}\n", replay_command(arguments, arguments.out));
  if (arguments.json) {
    JsonObject()
        .add("verdict", "fail")
        .add("findings", std::vector{finding_json(finding).add("needs", needs_json(trigger.needs))})
        .add("file", arguments.out)
        .add_raw("case", one_line_json(test_case))
        .print();
  } else if (arguments.out.empty()) {
    fmt::print("{}", text);
  }
  return kFinding;
}

}  // namespace tilecheck::cli
