// An op with no reference must at least agree with itself.
#include <fmt/format.h>
#include <cmath>

#include "properties/ops/declared_oracles.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

OpCase alone_in_its_case(OpCase test_case, const Step& call) {
  for (size_t index = test_case.steps.size(); index-- > 0;) {
    const Step& step = test_case.steps[index];
    if (declaration_of(step.op) != nullptr && step.out != call.out) remove_step(test_case, index);
  }
  return test_case;
}

SharedTensor result_named(const Case& test_case, const Run& run, const std::string& name) {
  for (const auto& [execution, values] : run.snapshots) {
    if (test_case.ops().steps[execution.step].out[execution.result] == name)
      return run.unknown.contains(execution) ? nullptr : values;
  }
  return nullptr;
}

std::optional<std::string> twin_difference(const HostTensor& first, const HostTensor& twin,
                                           double tolerance) {
  if (first.shape != twin.shape)
    return fmt::format(" is {}, but {}", to_text(first.shape), to_text(twin.shape));
  double squares = 0;
  for (size_t i = 0; i < first.words.size(); ++i)
    squares += std::isfinite(twin.value(i)) ? std::pow(twin.value(i), 2) : 0;
  const double typical = std::sqrt(squares / static_cast<double>(first.words.size()));
  for (size_t i = 0; i < first.words.size(); ++i) {
    const double a = first.value(i);
    const double b = twin.value(i);
    if (a == b || (std::isnan(a) && std::isnan(b)) ||
        (std::isfinite(b) && std::abs(a - b) <= tolerance * (std::abs(b) + typical)))
      continue;
    return fmt::format("{} is {:.9g}, but {:.9g}",
                       to_text(coordinates_of(static_cast<int64_t>(i), first.shape)), a, b);
  }
  return std::nullopt;
}

}  // namespace

std::vector<DeclaredTwin> twins_of_call(const OpCase& test_case, const Step& call) {
  const OpCase alone = alone_in_its_case(test_case, call);
  std::vector<DeclaredTwin> twins;
  if (alone != test_case)
    twins.push_back({"program_cache", "without the other calls of the case", Case(alone)});
  OpCase again = alone;
  ++again.timing_seed;
  twins.push_back({"padding", "on a second run, with other garbage in any padding", Case(again)});
  OpCase moved = alone;
  for (Step& step : moved.steps) {
    if (step.memory) step.memory = MemoryConfig{};
  }
  try {
    if (moved != alone)
      twins.push_back({"placement", "with every tensor interleaved in DRAM", Case(moved), true});
  } catch (const InvalidInput&) {
    // Its declaration may rule that memory out.
    return twins;
  }
  return twins;
}

double twin_tolerance(const Declaration& declaration, DType dtype) {
  if (declaration.is_exact || !is_float(dtype)) return 0;
  if (dtype == DType::bfloat4_b) return 0.5;
  return dtype == DType::float32 ? 0x1p-8 : 0x1p-4;
}

void judge_by_twins(const Case& test_case, const Run& first, Backend& backend, Verdict& verdict) {
  for (auto& [index, doubt, is_sanitized] : verdict.calls) {
    const Step& step = test_case.ops().steps[index];
    const Declaration* declaration = declaration_of(step.op);
    if (declaration == nullptr || declaration->has_reference) continue;
    const SharedTensor values = result_named(test_case, first, step.out[0]);
    if (!values) continue;
    for (const auto& [name, condition, twin, may_round_otherwise] :
         twins_of_call(test_case.ops(), step)) {
      const SharedTensor other = result_named(twin, backend.run(twin, {}), step.out[0]);
      if (!other) continue;
      doubt.clear();
      const auto difference = twin_difference(
          *values, *other, may_round_otherwise ? twin_tolerance(*declaration, values->dtype) : 0);
      if (!difference) continue;
      verdict.finding = {.kind = FindingKind::unstable,
                         .op = std::string(name_of(step.op)),
                         .detail = name,
                         .message = fmt::format("{}{} {}", step.out[0], *difference, condition),
                         .step = index,
                         .buffer = step.out[0]};
      return;
    }
  }
}

}  // namespace tilecheck
