#include "properties/oracles/judge.hpp"

#include <fmt/format.h>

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

/// At one step a wrong size comes first, as it explains the rest.
std::optional<Finding> earliest_finding(const Evidence& evidence) {
  std::optional<Finding> fault = evidence.run.fault;
  const bool names_op = fault && fault->step && fault->kind != FindingKind::trace_misuse &&
                        fault->kind != FindingKind::trace_overwrite;
  if (names_op && fault->op.empty()) fault->op = evidence.op_at(*fault->step);
  std::optional<Finding> earliest;
  for (const std::optional<Finding>& finding :
       {check_sizes(evidence), check_values(evidence), fault, check_budgets(evidence),
        check_refusal(evidence)}) {
    if (finding &&
        (!earliest || finding->step.value_or(SIZE_MAX) < earliest->step.value_or(SIZE_MAX)))
      earliest = finding;
  }
  return earliest;
}

}  // namespace

std::string_view Verdict::word() const {
  if (finding) return "fail";
  if (!refusal) return "pass";
  return refusal->setup_error ? "error" : "refused";
}

Verdict judge(const Case& test_case, const Plan& plan, Backend& backend,
              const JudgeOptions& options) {
  if (test_case.kernel) return judge_kernel(test_case, backend, options);
  Verdict verdict;
  verdict.steps.resize(test_case.steps.size());
  verdict.refusal = check_workload(workload_of(test_case, plan));
  if (!verdict.refusal) verdict.finding = check_usage(test_case, plan);
  if (verdict.finding || verdict.refusal) return verdict;

  const Capabilities& offer = backend.capabilities();
  if (const auto lacking = offer.is_ours() ? std::nullopt : offer.lack(test_case, plan)) {
    verdict.refusal = {.reason = fmt::format("{} does not take {}", offer.name, *lacking)};
    return verdict;
  }
  Run run = backend.run(test_case, plan, {});
  verdict.finding = earliest_finding(
      {test_case, plan, run, offer.external, offer.arithmetic, offer.stand_in.get()});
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

Verdict judge_afresh(const Case& test_case, const Plan& plan, Backend& backend,
                     const JudgeOptions& options) {
  Verdict verdict = judge(test_case, plan, backend, options);
  if (verdict.finding && backend.start_afresh()) return judge(test_case, plan, backend, options);
  return verdict;
}

}  // namespace tilecheck
