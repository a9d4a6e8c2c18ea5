#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "case/limits.hpp"
#include "properties/ops/declared_oracles.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

std::optional<Refusal> check_workload(const Workload& work) {
  return refusal_over({{"steps", work.steps, limits::kStepsPerRun},
                       {"elements", work.elements, limits::kElementsPerRun},
                       {"stored elements", work.stored_elements, 8 * limits::kElementsPerRun},
                       {"products", work.products, limits::kProductsPerRun}});
}

/// At one step, what explains the rest comes first: a wrong shape or dtype, a wrong size, a wrong
/// value, and then a wrong place.
std::optional<Finding> earliest_finding(const Evidence& evidence,
                                        const std::optional<Finding>& of_values) {
  std::optional<Finding> fault = evidence.run.fault;
  const bool names_op = fault && fault->step && fault->kind != FindingKind::trace_misuse &&
                        fault->kind != FindingKind::trace_overwrite;
  if (names_op && fault->op.empty()) fault->op = evidence.op_at(*fault->step);
  std::optional<Finding> earliest;
  if (of_values && of_values->kind == FindingKind::wrong_shape) earliest = of_values;
  for (const std::optional<Finding>& finding :
       {check_sizes(evidence), of_values, fault, check_placements(evidence),
        check_budgets(evidence), check_refusal(evidence)}) {
    if (finding &&
        (!earliest || finding->step.value_or(SIZE_MAX) < earliest->step.value_or(SIZE_MAX)))
      earliest = finding;
  }
  if (earliest && fault) earliest->lost_device = fault->lost_device;
  return earliest;
}

/// What can be told without a run.
Verdict screen(const Case& test_case, const Capabilities& offer) {
  Verdict verdict{.refusal = check_workload(workload_of(test_case.ops(), test_case.plan()))};
  if (!verdict.refusal) verdict.finding = check_usage(test_case);
  if (verdict.finding || verdict.refusal) return verdict;
  if (const std::string& custom_op = test_case.ops().custom_op;
      !custom_op.empty() && !offer.own_op) {
    verdict.refusal = {.reason = needs_own_program(custom_op), .setup_error = true};
  } else if (const auto lacking = offer.is_ours() && !has_declared_call(test_case.ops())
                                      ? std::nullopt
                                      : offer.lack(test_case)) {
    verdict.refusal = {.reason = fmt::format("{} does not take {}", offer.name, *lacking)};
  }
  return verdict;
}

/// The steps that make a declared op's inputs are not under test.
void keep_blame_on_declared_ops(const OpCase& test_case, const Capabilities& offer,
                                Verdict& verdict) {
  Finding& finding = verdict.finding.value();
  finding.library = offer.version.empty() ? offer.name : offer.name + " " + offer.version;
  const auto is_declared = [](const Step& step) { return declaration_of(step.op) != nullptr; };
  if (!finding.step || finding.lost_device || is_declared(test_case.steps[*finding.step]) ||
      std::ranges::none_of(std::span(test_case.steps).subspan(*finding.step), is_declared))
    return;
  verdict.refusal = {finding.step,
                     fmt::format("an input could not be made: {}", finding.signature())};
  verdict.finding.reset();
  verdict.calls.clear();
}

Verdict run_and_judge(const Case& test_case, Backend& backend, const JudgeOptions& options) {
  const Capabilities& offer = backend.capabilities();
  Verdict verdict = screen(test_case, offer);
  if (verdict.finding || verdict.refusal) return verdict;
  Run run = backend.run(test_case, {.is_preview = options.is_preview});
  if (options.is_preview) return {run.fault, run.refusal, std::move(run.steps)};
  const Evidence evidence{test_case.ops(), test_case.plan(), run,
                          offer.external,  offer.arithmetic, offer.own_op.get()};
  ValueReport values = check_values(evidence);
  verdict.finding = earliest_finding(evidence, values.finding);
  verdict.calls = std::move(values.calls);
  if (!verdict.finding) verdict.refusal = run.refusal;
  if (offer.external && has_declared_call(test_case.ops())) {
    if (!verdict.finding && !verdict.refusal) judge_by_twins(test_case, run, backend, verdict);
    if (verdict.finding) keep_blame_on_declared_ops(test_case.ops(), offer, verdict);
  }
  verdict.steps = std::move(run.steps);
  verdict.tensors = std::move(run.tensors);
  if (options.keep_values) verdict.final_values = std::move(run.final_values);
  if (verdict.finding || verdict.refusal || options.twins.empty() || offer.external) return verdict;

  const Fingerprints prints = fingerprints_of(run);
  run = Run();
  for (const Twin twin : options.twins) {
    // Only our own ops promise the same bits in every placement.
    if (twin == Twin::placement && offer.own_op) continue;
    if (!verdict.finding) verdict.finding = check_twin(twin, test_case, prints, backend);
  }
  return verdict;
}

}  // namespace

Verdict judge_ops(const Case& test_case, Backend& backend, const JudgeOptions& options) {
  const Capabilities& offer = backend.capabilities();
  const DeviceConfig& device = test_case.ops().device;
  if (offer.device.value_or(device) == device) return run_and_judge(test_case, backend, options);
  // A backend that has one chip runs every case on that.
  OpCase moved = test_case.ops();
  moved.device = offer.device.value();
  try {
    return run_and_judge(Case(moved), backend, options);
  } catch (const InvalidStep& error) {
    return {.refusal = Refusal{.reason = fmt::format("the case is for {}, and {} has {}: {}",
                                                     to_text(device), offer.name,
                                                     to_text(moved.device), error.what())}};
  }
}

std::vector<Finding> unjudged_warnings(const OpCase& test_case, const Verdict& verdict) {
  std::vector<Finding> found;
  std::set<size_t> told;
  for (const auto& [index, doubt, is_sanitized] : verdict.calls) {
    if (doubt.empty() || !told.insert(index).second) continue;
    const Step& step = test_case.steps[index];
    found.push_back(
        {.kind = FindingKind::unjudged,
         .op = std::string(name_of(step.op)),
         .message = fmt::format("{} was not judged: {}", fmt::join(step.out, ", "), doubt),
         .step = index,
         .buffer = step.out[0]});
  }
  return found;
}

}  // namespace tilecheck
