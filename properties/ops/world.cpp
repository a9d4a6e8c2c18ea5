#include <algorithm>

#include "case/declaration.hpp"
#include "case/rules.hpp"
#include "properties/engine/totals.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/facets.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"
#include "properties/ops/traits.hpp"

namespace tilecheck {
namespace {

bool spans_cores(const PlannedTensor& tensor) {
  const MemoryConfig& memory = tensor.type.memory;
  return memory.core_count() > 1 && cut_of(tensor.type).shards > 1;
}

bool pads_pages(const TensorReport& tensor) {
  return tensor.allocation && tensor.allocation->sizes.num_pages > 0 &&
         tensor.allocation->sizes.aligned_page_bytes > tensor.allocation->sizes.page_bytes;
}

void add_coverage(const OpCase& test_case, const Plan& plan, const Verdict& verdict,
                  Coverage& coverage) {
  ++coverage.cases;
  ++coverage.archs.at(static_cast<size_t>(test_case.device.arch));
  coverage.sharded_over_cores += std::ranges::any_of(plan.tensors, spans_cores) ? 1 : 0;
  coverage.padded_pages += std::ranges::any_of(verdict.tensors, pads_pages) ? 1 : 0;
  coverage.traced += std::ranges::count(test_case.steps, Op::execute_trace, &Step::op) > 0 ? 1 : 0;
  coverage.two_queues += std::ranges::count(test_case.steps, 1, &Step::queue) > 0 ? 1 : 0;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = test_case.steps[index];
    if (const std::optional<Counters>& counters = verdict.steps[index].counters) {
      coverage.programs += counters->programs;
      coverage.cache_hits += counters->cache_hits;
    }
    if (step.op == Op::input) {
      coverage.input_elements += element_count(step.shape);
      ++coverage.dtypes.at(static_cast<size_t>(step.dtype.value_or(DType::bfloat16)));
    } else if (is_device_op(step.op)) {
      ++coverage.ops;
      ++coverage.calls[step.op].at(Coverage::placement_of(plan.type(plan.steps[index].inputs[0])));
    }
  }
}

/// A norm's weight is one row, and indices are few, whatever the size of the values.
bool is_small_by_nature(const OpCase& test_case, const std::string& name) {
  return std::ranges::any_of(test_case.steps, [&](const Step& step) {
    const size_t place = std::ranges::find(step.in, name) - step.in.begin();
    if (place == step.in.size()) return false;
    if (signature_of(step.op).declaration) return place > 0;
    const Role role = signature_of(step.op).input(place).role;
    return role == Role::per_column || role == Role::indices;
  });
}

class OpWorld : public World {
 public:
  Verdict judge(const Case& test_case, Backend& backend,
                const JudgeOptions& options) const override {
    return judge_ops(test_case, backend, options);
  }

  Simplifications simplifications(const Case& test_case,
                                  const Capabilities& backend) const override {
    // A backend with one chip ignores the case's, which should go on saying where it failed.
    std::vector<Edit> edits = simplifying_edits(test_case, !backend.device);
    return {edits.size(),
            [test_case, before = complexity_of(test_case),
             edits = std::move(edits)](size_t index) -> std::optional<Case> {
              OpCase edited = test_case.ops();
              edits[index](edited);
              const std::optional<Case> simpler = repaired(std::move(edited));
              if (simpler && complexity_of(*simpler) < before)
                return test_case.with_subject_of(*simpler);
              return std::nullopt;
            }};
  }

  void count(const Case& test_case, const Verdict& verdict, CampaignTotals& totals) const override {
    const bool is_declared = has_declared_call(test_case.ops());
    for (const StepReport& step : verdict.steps) {
      add_kernel_coverage(totals.coverage.kernel_lines, step.kernel_lines);
      totals.coverage.edges.insert(step.coverage.begin(), step.coverage.end());
    }
    for (const auto& [step, doubt, is_sanitized] : verdict.calls) {
      const Op op = test_case.ops().steps[step].op;
      // The steps that make a declared op's inputs are not under test.
      if (is_declared && !signature_of(op).declaration) continue;
      ++(doubt.empty() ? totals.judged_calls : totals.unjudged_calls);
      if (!doubt.empty()) continue;
      totals.distinct_calls.add(hash_of(facets_of(test_case, step)));
      if (is_declared) ++totals.coverage.judged[op];
    }
    if (!verdict.refusal && !verdict.steps.empty())
      add_coverage(test_case.ops(), test_case.plan(), verdict, totals.coverage);
  }

  std::pair<int64_t, int64_t> size(const Case& test_case) const override {
    int64_t elements = 0;
    for (const Step& step : test_case.ops().steps)
      elements += step.op == Op::input ? element_count(step.shape) : 0;
    return {op_count(test_case.ops()), elements};
  }

  std::vector<Observation> observe(const Case& test_case, const Verdict& verdict) const override {
    return observations_of(test_case, verdict);
  }

  int64_t cost(const Case& test_case) const override { return cost_of_ops(test_case); }

  std::optional<Case> neighbour(Choices& choices, const Scope& scope,
                                const Case& test_case) const override {
    return neighbour_of(choices, scope, test_case);
  }

  bool blames_the_case(const Finding& finding) const override {
    return finding.kind == FindingKind::trace_misuse ||
           finding.kind == FindingKind::trace_overwrite;
  }

  std::optional<Case> as_seed(const Case& test_case, const Scope& scope) const override {
    return seed_from(test_case, scope);
  }

  std::optional<Case> part(const Case& test_case, size_t step) const override {
    return isolated_call(test_case, step);
  }

  bool is_within(const Case& test_case, const Scope& scope) const override {
    const auto suits = [&](const Step& step) {
      if (step.op != Op::input) return true;
      const bool is_aligned =
          extent_from_end(step.shape, 1) % 32 == 0 && extent_from_end(step.shape, 2) % 32 == 0;
      return (element_count(step.shape) >= scope.min_elements &&
              (is_aligned || !scope.tile_aligned)) ||
             is_small_by_nature(test_case.ops(), step.out[0]);
    };
    return std::ranges::all_of(test_case.ops().steps, suits) && !scope.backend.lack(test_case);
  }

  std::optional<Case> blamed_part(const Failure& failure) const override {
    const auto& [whole, finding] = failure;
    const std::optional<Case> alone =
        finding.step ? isolated_call(whole, *finding.step) : std::nullopt;
    if (alone && complexity_of(*alone) < complexity_of(whole)) return whole.with_subject_of(*alone);
    return std::nullopt;
  }

  Case with_random_data(const Case& test_case) const override {
    OpCase changed = test_case.ops();
    for (Step& step : changed.steps) {
      if (step.data.fill == Fill::iota) step.data = {};
    }
    return test_case.with_subject_of(repaired(std::move(changed)).value_or(test_case));
  }

  Traits traits(const Failure& failure) const override {
    // A golden function knows nothing of layouts and memories.
    if (failure.finding.kind == FindingKind::wrong_golden) return {};
    return failure_traits(failure);
  }

  std::vector<Case> trait_variants(const Case& test_case) const override {
    return with_other_traits(test_case);
  }

  std::optional<Case> sibling(const Case& witness, const std::string& signature,
                              const Failure& failure) const override {
    if (!failure.finding.step) return std::nullopt;
    const Op op = failure.test_case.ops().steps[*failure.finding.step].op;
    OpCase probe = witness.ops();
    Finding finding = failure.finding;
    for (Step& step : probe.steps) {
      finding.op = name_of(step.op);
      if (is_device_op(op) && family_of(step.op) == family_of(op) &&
          finding.signature() == signature)
        step.op = op;
    }
    return probe == witness.ops() ? std::nullopt : repaired(std::move(probe));
  }
};

}  // namespace

const World& op_world() {
  static const OpWorld world;
  return world;
}

}  // namespace tilecheck
