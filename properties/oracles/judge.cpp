#include "properties/oracles/judge.hpp"

#include <fmt/format.h>

#include <set>

#include "case/limits.hpp"
#include "case/workload.hpp"
#include "properties/oracles/loop_judge.hpp"
#include "properties/oracles/run_limits.hpp"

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
Verdict screen(const Case& test_case, const Plan& plan, const Capabilities& offer) {
  Verdict verdict;
  verdict.steps.resize(test_case.steps.size());
  verdict.refusal = check_workload(workload_of(test_case, plan));
  if (!verdict.refusal) verdict.finding = check_usage(test_case, plan);
  if (verdict.finding || verdict.refusal) return verdict;
  if (!test_case.custom_op.empty() && !offer.stand_in) {
    verdict.refusal = {.reason = needs_own_program(test_case), .setup_error = true};
  } else if (const auto lacking = offer.is_ours() ? std::nullopt : offer.lack(test_case, plan)) {
    verdict.refusal = {.reason = fmt::format("{} does not take {}", offer.name, *lacking)};
  }
  return verdict;
}

Verdict run_and_judge(const Case& test_case, const Plan& plan, Backend& backend,
                      const JudgeOptions& options) {
  const Capabilities& offer = backend.capabilities();
  Verdict verdict = screen(test_case, plan, offer);
  if (verdict.finding || verdict.refusal) return verdict;
  Run run = backend.run(test_case, plan, {});
  const Evidence evidence{test_case,           plan, run, offer.external, offer.arithmetic,
                          offer.stand_in.get()};
  ValueReport values = check_values(evidence);
  verdict.finding = earliest_finding(evidence, values.finding);
  verdict.calls = std::move(values.calls);
  if (!verdict.finding) verdict.refusal = run.refusal;
  verdict.steps = std::move(run.steps);
  if (options.keep_values) verdict.final_values = std::move(run.final_values);
  if (verdict.finding || verdict.refusal || options.twins.empty() || offer.external) return verdict;

  const Fingerprints prints = fingerprints_of(run);
  run = {};
  for (const Twin twin : options.twins) {
    // Only our own ops promise the same bits in every placement.
    if (twin == Twin::placement && offer.stand_in) continue;
    if (!verdict.finding) verdict.finding = check_twin(twin, test_case, prints, backend);
  }
  return verdict;
}

/// A backend that has one chip runs every case on that.
Verdict judge_on_its_device(const Case& test_case, const Plan& plan, Backend& backend,
                            const JudgeOptions& options) {
  const Capabilities& offer = backend.capabilities();
  if (!offer.device || *offer.device == test_case.device)
    return run_and_judge(test_case, plan, backend, options);
  Case moved = test_case;
  moved.device = *offer.device;
  moved.history.clear();
  try {
    const Plan moved_plan = validate(moved);
    return run_and_judge(moved, moved_plan, backend, options);
  } catch (const InvalidStep& error) {
    return {.refusal = Refusal{.reason = fmt::format("the case is for {}, and {} has {}: {}",
                                                     to_text(test_case.device), offer.name,
                                                     to_text(moved.device), error.what())},
            .steps = std::vector<StepReport>(test_case.steps.size())};
  }
}

Verdict judge_after_history(const Case& test_case, const Plan& plan, Backend& backend,
                            const JudgeOptions& options) {
  if (!test_case.history.empty()) backend.start_afresh();
  for (size_t index = 0; index < test_case.history.size(); ++index) {
    const Case& earlier = test_case.history[index];
    const Verdict verdict = judge_on_its_device(earlier, validate(earlier), backend, {});
    // The case would then run in a new process, and a pass would say nothing.
    if (verdict.finding && ends_the_process(*verdict.finding)) {
      return {.refusal = Refusal{.reason = fmt::format("history[{}] ended the backend: {}", index,
                                                       verdict.finding->message),
                                 .setup_error = true},
              .steps = std::vector<StepReport>(test_case.steps.size())};
    }
  }
  return judge_on_its_device(test_case, plan, backend, options);
}

}  // namespace

std::string_view Verdict::word() const {
  if (finding) return "fail";
  if (!refusal) return "pass";
  return refusal->setup_error ? "error" : "refused";
}

bool Verdict::proves_a_fix() const {
  return !finding && !refusal &&
         std::ranges::all_of(calls, [](const CallOutcome& call) { return call.doubt.empty(); });
}

std::vector<Finding> Verdict::warnings(const Case& test_case) const {
  std::vector<Finding> found;
  std::set<size_t> told;
  for (const auto& [index, doubt] : calls) {
    if (doubt.empty() || !told.insert(index).second) continue;
    const Step& step = test_case.steps[index];
    found.push_back({.kind = FindingKind::unjudged,
                     .op = std::string(name_of(step.op)),
                     .message = fmt::format("{} was not judged: {}", step.out, doubt),
                     .step = index,
                     .buffer = step.out});
  }
  return found;
}

Verdict judge(const Case& test_case, const Plan& plan, Backend& backend,
              const JudgeOptions& options) {
  if (test_case.kernel) return judge_kernel(test_case, backend, options);
  // The simulator keeps nothing from one run to the next.
  if (!backend.capabilities().external) return run_and_judge(test_case, plan, backend, options);
  for (int64_t runs = 1;; ++runs) {
    Verdict verdict = judge_after_history(test_case, plan, backend, options);
    if (verdict.finding && runs > 1) verdict.finding->intermittent = {1, runs};
    if (verdict.finding || verdict.refusal || runs == test_case.repeat) return verdict;
  }
}

}  // namespace tilecheck
