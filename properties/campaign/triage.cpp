#include "properties/campaign/triage.hpp"

#include <utility>

namespace tilecheck {
namespace {

class InterruptibleBackend : public Backend {
 public:
  InterruptibleBackend(Backend& inner, const CampaignOptions& options)
      : inner_(inner), options_(options) {}

  Run run(const Case& test_case, const Plan& plan, RunOptions options) override {
    stop_if_told();
    Run run = inner_.run(test_case, plan, options);
    // The same signal may have ended the backend.
    stop_if_told();
    return run;
  }
  std::shared_ptr<loops::KernelRun> run_kernel(const loops::Kernel& kernel,
                                               const loops::KernelRequest& request) override {
    stop_if_told();
    return inner_.run_kernel(kernel, request);
  }
  const Capabilities& capabilities() const override { return inner_.capabilities(); }
  bool start_afresh() override { return inner_.start_afresh(); }

 private:
  void stop_if_told() const {
    if (options_.is_interrupted()) throw Triage::Interrupted{};
  }

  Backend& inner_;
  const CampaignOptions& options_;
};

/// Iota starts with 0, which fresh memory holds too. A shrunk case may then miss an output that is
/// never written, though it failed in a process that had run others.
Case with_random_inputs(Case test_case) {
  for (Step& step : test_case.steps) {
    if (step.data.fill == Fill::iota) step.data = {};
  }
  return test_case;
}

int64_t wrong_elements(const Failure& failure) {
  int64_t count = 0;
  for (const ElementRun& run : failure.finding.wrong) count += run.count;
  return count;
}

}  // namespace

Triage::Triage(const CampaignOptions& options, FailureGroups& groups, Backend& backend)
    : options_(options),
      groups_(groups),
      backend_(std::make_unique<InterruptibleBackend>(backend, options)),
      attempts_(*backend_) {}

bool Triage::work_out(Lead& lead) {
  if (!lead.discovery.has_case()) return true;
  const bool external = backend_->capabilities().external;
  if (external && (groups_.joins_a_group(lead) || joins_a_sibling(lead))) return false;
  Failure& failure = lead.discovery.failure;
  const Failure original = failure;
  failure = shrink(original, attempts_, options_.shrink_seconds);
  if (external) {
    if (groups_.joins_a_group(lead)) return false;
    std::optional<Failure> again = confirmed(failure, original);
    if (!again) {
      groups_.drop_unconfirmed(lead);
      return false;
    }
    failure = std::move(*again);
  }
  if (wrong_elements(original) > wrong_elements(failure)) lead.discovery.first_seen = original;
  if (!options_.stop_at_first)
    lead.discovery.trigger = find_trigger(failure, attempts_, options_.shrink_seconds);
  return true;
}

bool Triage::joins_a_sibling(const Lead& lead) {
  const Failure& failure = lead.discovery.failure;
  for (const FailureGroups::Probe& probe : groups_.sibling_probes(failure)) {
    const std::optional<Finding>& echo = attempts_.run(probe.test_case).finding;
    if (!echo || echo->signature() != failure.finding.signature()) continue;
    groups_.join_sibling(lead, probe);
    return true;
  }
  return false;
}

/// The smallest form of the failure that a fresh process shows again.
std::optional<Failure> Triage::confirmed(const Failure& shrunk, const Failure& original) {
  std::vector<Case> cases{shrunk.test_case, with_random_inputs(shrunk.test_case),
                          isolated(original).value_or(original.test_case), original.test_case};
  cases.erase(std::ranges::unique(cases).begin(), cases.end());
  for (const Case& test_case : cases) {
    backend_->start_afresh();
    const Verdict again = judge(test_case, validate(test_case), *backend_);
    if (again.finding && again.finding->signature() == original.finding.signature())
      return Failure{test_case, *again.finding};
  }
  return std::nullopt;
}

Triage::Replay Triage::replay(Discovery& saved) {
  const Case& test_case = saved.failure.test_case;
  const bool has_finding = !saved.failure.finding.message.empty();
  if (has_finding && groups_.has_group_for(saved.failure)) return Replay::says_nothing_new;
  // What an earlier case left in memory could hide the failure, or cause one.
  backend_->start_afresh();
  const Verdict verdict = judge(test_case, validate(test_case), *backend_);
  if (!verdict.finding) return verdict.refusal ? Replay::says_nothing_new : Replay::passes;
  const Finding before = std::exchange(saved.failure.finding, *verdict.finding);
  if (groups_.has_group_for(saved.failure)) return Replay::says_nothing_new;
  const bool same = before.signature() == verdict.finding->signature();
  if (!same) saved.index.reset();
  if (saved.shrunk && (!same || !has_finding))
    saved.trigger = find_trigger(saved.failure, attempts_, options_.shrink_seconds);
  return Replay::fails;
}

}  // namespace tilecheck
