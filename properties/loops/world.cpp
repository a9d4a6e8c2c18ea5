#include <algorithm>

#include "case/case_file.hpp"
#include "neuron/kernel/text.hpp"
#include "properties/engine/totals.hpp"
#include "properties/loops/generate.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// Compared from the front.
using Complexity = std::array<int64_t, 7>;

Complexity complexity_of(const Case& test_case) {
  const LoopKernel& kernel = test_case.loops().kernel;
  const KernelWorkload work = workload_of(kernel);
  const auto is_unusual = [](const Buffer& buffer) { return buffer.type != Type::float32; };
  return {std::ssize(kernel.statements),
          std::ssize(kernel.loops),
          std::ssize(kernel.transforms),
          work.instances,
          work.accessed_elements + work.stored_elements,
          std::ranges::count_if(kernel.buffers, is_unusual),
          std::ssize(to_json(test_case))};
}

std::optional<Case> simplified(const Case& test_case, const Complexity& before,
                               const KernelEdit& edit) {
  LoopKernel kernel = test_case.loops().kernel;
  edit(kernel);
  if (!is_valid(kernel)) return std::nullopt;
  Case simpler =
      test_case.with_subject_of(case_of(std::move(kernel), test_case.loops().timing_seed));
  return complexity_of(simpler) < before ? std::optional(std::move(simpler)) : std::nullopt;
}

void add_coverage(const LoopKernel& kernel, const KernelRun& run, LoopCoverage& coverage) {
  const bool carries = std::ranges::any_of(run.dependences, [&](const auto& entry) {
    return entry.first.carrier != kNone && binds_iterations(kernel, entry.first);
  });
  const bool changes = issue_order(run) != ref::program_order(kernel) ||
                       !std::ranges::equal(kernel.buffers, run.scopes, {}, &Buffer::scope);
  coverage.add({.cases = 1,
                .instructions = std::ssize(run.program),
                .carrying = carries ? 1 : 0,
                .rescheduled = changes ? 1 : 0,
                .either = carries || changes ? 1 : 0,
                .overlapping = run.modelled.overlap_us > 0 ? 1 : 0});
  for (size_t at = 0; at < kernel.transforms.size(); ++at) {
    const bool left_out = std::ranges::count(run.rejections, at, &Rejection::transform) > 0;
    ++(left_out ? coverage.rejected : coverage.accepted)[name_of(kernel.transforms[at].kind)];
  }
}

class LoopWorld : public World {
 public:
  Verdict judge(const Case& test_case, Backend& backend,
                const JudgeOptions& options) const override {
    return judge_kernel(test_case.loops(), backend, options);
  }

  Simplifications simplifications(const Case& test_case,
                                  const Capabilities& /*backend*/) const override {
    std::vector<KernelEdit> edits = simplifying_edits(test_case.loops().kernel);
    return {edits.size(),
            [test_case, before = complexity_of(test_case), edits = std::move(edits)](size_t index) {
              return simplified(test_case, before, edits[index]);
            }};
  }

  std::vector<Observation> observe(const Case& test_case,
                                   const Verdict& /*verdict*/) const override {
    const LoopKernel& kernel = test_case.loops().kernel;
    std::set<uint64_t> facts;
    for (const Statement& statement : kernel.statements) {
      facts.insert(stable_hash(name_of(statement.op)) + (statement.mask.empty() ? 0 : 1) +
                   (statement.accumulate ? 2 : 0) + (statement.loop == kNone ? 4 : 0));
    }
    for (const Transform& transform : kernel.transforms)
      facts.insert(stable_hash(name_of(transform.kind)) + std::min<int64_t>(transform.amount, 3));
    return {{.facts = {facts.begin(), facts.end()}}};
  }

  int64_t cost(const Case& test_case) const override {
    const KernelWorkload work = workload_of(test_case.loops().kernel);
    return 50'000 + 4000 * work.instances + 20 * work.accessed_elements;
  }

  std::optional<Case> neighbour(Choices& choices, const Scope& scope,
                                const Case& test_case) const override {
    return as_seed(mutate_kernel(choices, test_case), scope);
  }

  bool blames_the_case(const Finding& finding) const override { return blames_the_kernel(finding); }

  std::optional<Case> as_seed(const Case& test_case, const Scope& scope) const override {
    const LoopKernel& kernel = test_case.loops().kernel;
    if (!is_fuzzable(kernel) || scope.neuron_core.value_or(kernel.core) != kernel.core)
      return std::nullopt;
    return test_case;
  }

  std::pair<int64_t, int64_t> size(const Case& test_case) const override {
    const LoopKernel& kernel = test_case.loops().kernel;
    int64_t elements = 0;
    for (const Buffer& buffer : kernel.buffers)
      elements += buffer.data ? element_count(buffer.shape) : 0;
    return {std::ssize(kernel.statements), elements};
  }

  void count(const Case& test_case, const Verdict& verdict, CampaignTotals& totals) const override {
    const auto& run = verdict.kernel->run;
    if (run && run->was_simulated)
      add_coverage(test_case.loops().kernel, *run, totals.coverage.kernels);
  }
};

}  // namespace

const World& loop_world() {
  static const LoopWorld world;
  return world;
}

}  // namespace tilecheck
