// `export`. The Python package words the pytests, with the very calls that its backends make.

#include <fmt/format.h>

#include <filesystem>

#include "backend/child_process.hpp"
#include "case/case_file.hpp"
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/export_brief.hpp"
#include "cli/nki/nki_source.hpp"
#include "cli/output/json_object.hpp"
#include "properties/oracles/oracles.hpp"

namespace tilecheck::cli {
namespace {

constexpr double kSecondsToExport = 120;

std::string identifier_for(const std::string& file) {
  std::string name;
  for (const char c : std::filesystem::path(file).stem().string()) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain) name += c;
    if (!plain && !name.empty() && name.back() != '_') name += '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || name[0] <= '9' ? "case" + name : name;
}

std::string gtest_for(const Case& test_case, const std::string& name) {
  const std::string json = to_json(test_case);
  // No text of the case may close the raw string.
  std::string mark = "json";
  for (int n = 2; json.find(")" + mark + "\"") != std::string::npos; ++n)
    mark = fmt::format("json{}", n);
  return fmt::format(R"test(#include <gtest/gtest.h>

#include "backend/simulator.hpp"
#include "case/case_file.hpp"
#include "properties/oracles/judge.hpp"

TEST(Regression, {0}) {{
  using namespace tilecheck;
  const Case test_case = parse_case(R"{1}({2}){1}");
  const Verdict verdict = judge(test_case, validate(test_case), *make_simulator());
  EXPECT_EQ(verdict.word(), "pass") << (verdict.finding ? verdict.finding->message : "");
}}
)test",
                     name, mark, json);
}

std::string pytest_for(const Arguments& arguments, std::string_view target, const Case& test_case,
                       const std::string& name) {
  std::vector<std::string> command = python_command(arguments, "_export");
  command.emplace_back(target);
  ChildProcess child(command);
  child.allow(kSecondsToExport);
  try {
    // It knows which release of the library is installed.
    const auto arithmetic = parse_name<Arithmetic>(child.read_line(), "arithmetic", "--python");
    const std::string brief = export_brief(test_case, validate(test_case), arithmetic, name);
    child.allow(kSecondsToExport);
    child.write(brief + "\n");
    // "source N" or "cannot N", and then N bytes.
    const std::string head = child.read_line();
    const std::string text =
        child.read(std::strtoull(head.substr(head.find(' ') + 1).c_str(), nullptr, 10));
    if (head.starts_with("cannot ")) throw InvalidInput(arguments.files.at(0), text);
    if (!head.starts_with("source ")) throw ChildLost(ChildLost::Cause::nonsense);
    return text;
  } catch (const ChildLost&) {
    child.end(1);
    throw HarnessError(
        fmt::format("{} could not write the test:\n{}", arguments.python, child.last_errors()));
  }
}

}  // namespace

ExitStatus export_case(const Arguments& arguments) {
  constexpr std::array<std::string_view, 4> kTargets{"ttnn", "torch", "gtest", "nki"};
  const std::string_view target =
      kTargets.at(find_name(arguments.export_to, kTargets, "target", "--to"));
  const std::string& file = arguments.files.at(0);
  const Case test_case = load_case(file);
  const Plan plan = validate(test_case);
  if (const auto misuse = check_usage(test_case, plan))
    throw InvalidInput(file,
                       "the case itself is at fault, so no test could pass: " + misuse->message);
  if (!test_case.custom_op.empty()) throw InvalidInput(file, needs_own_program(test_case));
  const std::string name = identifier_for(file);
  if (target != "gtest" && (target == "nki") != static_cast<bool>(test_case.kernel))
    throw InvalidInput("--to", "nki is for loop kernels, and ttnn and torch are for steps");
  std::string source;
  if (target == "gtest") {
    source = gtest_for(test_case, name);
  } else if (target == "nki") {
    source = nki_module(*test_case.kernel);
  } else {
    source = pytest_for(arguments, target, test_case, name);
  }
  if (arguments.json) {
    JsonObject().add("source", source).print();
  } else {
    fmt::print("{}", source);
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
