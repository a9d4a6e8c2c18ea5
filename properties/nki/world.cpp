#include "properties/loops/generate.hpp"
#include "properties/nki/judge.hpp"
#include "properties/nki/pattern.hpp"

namespace tilecheck {
namespace {

/// The user's file, or Python, may not be at hand where a case is replayed.
Verdict judge_stored_trace(const loops::LoopCase& test_case, Backend& backend,
                           const JudgeOptions& options, const std::string& obstacle) {
  Verdict verdict = judge_kernel(test_case, backend, options);
  const auto report = std::make_shared<KernelReport>(*verdict.kernel);
  const bool has_reference = !test_case.call->reference.empty();
  // Its values may be what is wrong, so it must not pass.
  if (has_reference && !verdict.finding && !verdict.refusal) {
    verdict.refusal = {.reason = "its reference cannot be run:\n" + obstacle, .setup_error = true};
    return verdict;
  }
  report->warnings.push_back(
      {.kind = FindingKind::unjudged,
       .detail = "stored_trace",
       .message = std::string("this is the trace that the case holds") +
                  (has_reference ? ", and it is not compared with the reference" : "") +
                  "; the kernel cannot be traced again:\n" + obstacle});
  verdict.kernel = report;
  return verdict;
}

class NkiWorld : public World {
 public:
  Verdict judge(const Case& test_case, Backend& backend,
                const JudgeOptions& options) const override {
    const loops::LoopCase& call = test_case.loops();
    const bool is_stored = !call.kernel.statements.empty();
    // Further timings can show only faults of the backend, so shrinking does without them.
    const bool is_quick = !is_stored && !(backend.nki_tracer && backend.nki_tracer->has_faults());
    try {
      return judge_call(call, backend, is_quick ? JudgeOptions{.twins = {}} : options);
    } catch (const TraceStopped& stop) {
      if (is_stored && stop.cause <= TraceStopped::Cause::invalid)
        return judge_stored_trace(call, backend, options, stop.what());
      return verdict_on(stop);
    } catch (const HarnessError& error) {
      if (!is_stored) throw;
      return judge_stored_trace(call, backend, options, error.what());
    }
  }

  Simplifications simplifications(const Case& test_case,
                                  const Capabilities& /*backend*/) const override {
    return simpler_calls(test_case);
  }

  // A campaign takes such a case as the loop kernel that it holds.

  void count(const Case& test_case, const Verdict& verdict, CampaignTotals& totals) const override {
    loop_world().count(as_traced(test_case, verdict), verdict, totals);
  }
  std::pair<int64_t, int64_t> size(const Case& test_case) const override {
    return loop_world().size(test_case);
  }
  std::vector<Observation> observe(const Case& test_case, const Verdict& verdict) const override {
    return loop_world().observe(test_case, verdict);
  }
  int64_t cost(const Case& test_case) const override { return loop_world().cost(test_case); }
  std::optional<Case> neighbour(Choices& choices, const Scope& scope,
                                const Case& test_case) const override {
    return loop_world().neighbour(choices, scope, test_case);
  }
  bool blames_the_case(const Finding& finding) const override { return blames_the_kernel(finding); }
  std::optional<Case> as_seed(const Case& test_case, const Scope& scope) const override {
    return loop_world().as_seed(
        loops::case_of(test_case.loops().kernel, test_case.loops().timing_seed), scope);
  }
};

}  // namespace

const World& nki_world() {
  static const NkiWorld world;
  return world;
}

}  // namespace tilecheck
