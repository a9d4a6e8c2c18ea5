// `export`. The Python package words the pytests, with the very calls that its backends make.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/json.hpp"
#include "core/child_process.hpp"
#include "properties/ops/oracles.hpp"
#include "report/nki_source.hpp"
#include "report/reports.hpp"

namespace tilecheck {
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

#include "backend/choice.hpp"
#include "case/case_file.hpp"
#include "properties/engine/judge.hpp"

TEST(Regression, {0}) {{
  using namespace tilecheck;
  const Case test_case = parse_case(R"{1}({2}){1}");
  const Verdict verdict = judge(test_case, *make_simulator());
  EXPECT_EQ(verdict.word(), "pass") << (verdict.finding ? verdict.finding->message : "");
}}
)test",
                     name, mark, json);
}

std::string pytest_for(const BackendChoice& choice, std::string_view target, const Case& test_case,
                       const std::string& file) {
  std::vector<std::string> command = python_command(choice, "_export");
  command.emplace_back(target);
  ChildProcess child(command);
  child.allow(kSecondsToExport);
  try {
    // It knows which release of the library is installed.
    const auto arithmetic = parse_name<Arithmetic>(child.read_line(), "arithmetic", "--python");
    const std::string brief = export_brief(test_case, arithmetic, identifier_for(file));
    child.allow(kSecondsToExport);
    child.write(brief + "\n");
    // "source N" or "cannot N", and then N bytes.
    const std::string head = child.read_line();
    const std::string text =
        child.read(std::strtoull(head.substr(head.find(' ') + 1).c_str(), nullptr, 10));
    if (head.starts_with("cannot ")) throw InvalidInput(file, text);
    if (!head.starts_with("source ")) throw ChildLost(ChildLost::Cause::nonsense);
    return text;
  } catch (const ChildLost&) {
    child.end(1);
    throw HarnessError(
        fmt::format("{} could not write the test:\n{}", choice.python, child.last_errors()));
  }
}

}  // namespace

std::string declared_pytest(const Case& test_case, std::string_view target,
                            const std::string& file) {
  const Op op = std::ranges::find_if(test_case.ops().steps, declaration_of, &Step::op)->op;
  const JsonDocument release = ask_declarer(op, {{"request", "arithmetic"}, {"target", target}});
  const auto arithmetic = release.root("")["arithmetic"].name<Arithmetic>("arithmetic");
  const JsonDocument reply =
      ask_declarer(op, {{"request", "export"},
                        {"target", target},
                        {"brief", export_brief(test_case, arithmetic, identifier_for(file))}});
  if (reply.root("").has("cannot")) throw InvalidInput(file, reply.root("")["cannot"].text());
  return reply.root("")["source"].text();
}

std::string_view export_target(const std::string& name) {
  constexpr std::array<std::string_view, 5> kTargets{"ttnn", "torch", "gtest", "nki", "report"};
  return kTargets.at(find_name(name, kTargets, "target", "--to"));
}

std::string exported(const std::string& file, const std::string& target,
                     const BackendChoice& choice) {
  const std::string_view form = export_target(target);
  const Case test_case = load_case(file);
  const bool has_steps = test_case.world() == WorldKind::ops;
  if (const auto misuse = has_steps ? check_usage(test_case) : std::nullopt)
    throw InvalidInput(file,
                       "the case itself is at fault, so no test could pass: " + misuse->message);
  if (has_steps && !test_case.ops().custom_op.empty())
    throw InvalidInput(file, needs_own_program(test_case.ops().custom_op));
  if (has_steps && has_declared_call(test_case.ops())) {
    require_declarations(test_case.ops(), file);
    if (!std::ranges::all_of(test_case.ops().steps, is_loaded, &Step::op))
      throw InvalidInput(
          file, "its op is one of TT-NN's own; use --to ttnn, if `tilecheck ops` lists it");
    if (form != "ttnn" && form != "torch")
      throw InvalidInput("--to", "a declared op is for ttnn or torch");
    return declared_pytest(test_case, form, file);
  }
  if (form == "gtest") return gtest_for(test_case, identifier_for(file));
  if ((form == "nki") == has_steps)
    throw InvalidInput("--to", "nki is for loop kernels, and ttnn and torch are for steps");
  return has_steps ? pytest_for(choice, form, test_case, file)
                   : nki_module(test_case.loops().kernel);
}

}  // namespace tilecheck
