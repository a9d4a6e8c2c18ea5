#include "properties/engine/triage.hpp"

#include <utility>

namespace tilecheck {
namespace {

class InterruptibleBackend : public Backend {
 public:
  InterruptibleBackend(Backend& inner, const CampaignOptions& options)
      : inner_(inner), options_(options) {}

  Run run(const Case& test_case, RunOptions options) override {
    stop_if_told();
    Run run = inner_.run(test_case, options);
    // The same signal may have ended the backend.
    stop_if_told();
    return run;
  }
  std::shared_ptr<loops::KernelRun> run_kernel(const loops::LoopKernel& kernel,
                                               const loops::KernelRequest& request) override {
    stop_if_told();
    return inner_.run_kernel(kernel, request);
  }
  const Capabilities& capabilities() const override { return inner_.capabilities(); }
  void start_afresh() override { inner_.start_afresh(); }
  History history() const override { return inner_.history(); }

 private:
  void stop_if_told() const {
    if (options_.is_interrupted()) throw Triage::Interrupted{};
  }

  Backend& inner_;
  const CampaignOptions& options_;
};

int64_t wrong_elements(const Failure& failure) {
  int64_t count = 0;
  for (const ElementRun& run : failure.finding.wrong) count += run.count;
  return count;
}

}  // namespace

Triage::Triage(const CampaignOptions& options, FailureGroups& groups, Backend& backend,
               Guide& guide)
    : options_(options),
      groups_(groups),
      backend_(std::make_unique<InterruptibleBackend>(backend, options)),
      attempts_(*backend_, guide),
      reproducer_(*backend_, guide, options.shrink_seconds) {}

bool Triage::work_out(Lead& lead) {
  Failure& failure = lead.discovery.failure;
  if (!lead.discovery.has_case() || failure.finding.lost_device) return true;
  const bool external = backend_->capabilities().external;
  if (external && (groups_.joins_a_group(lead) || joins_a_sibling(lead) || !reproduce(lead)))
    return false;
  const Failure original = failure;
  failure = external ? reproducer_.shrunk(original, attempts_)
                     : shrink(original, attempts_, options_.shrink_seconds);
  if (external && groups_.joins_a_group(lead)) return false;
  if (wrong_elements(original) > wrong_elements(failure)) {
    lead.discovery.first_seen = original;
    lead.discovery.first_seen->test_case.history.clear();
  }
  if (!options_.stop_at_first && !failure.finding.lost_device)
    lead.discovery.trigger = find_trigger(failure, attempts_, options_.shrink_seconds);
  return true;
}

/// Gives the lead's case what it needs to fail again. False if it joins a group instead.
bool Triage::reproduce(Lead& lead) {
  Failure& failure = lead.discovery.failure;
  if (std::optional<Failure> steady = reproducer_.shown_steadily(failure)) {
    failure = std::move(*steady);
    return true;
  }
  // Whichever of the two it needs, it belongs with others of its signature that need either.
  Lead elusive = lead;
  elusive.discovery.failure.test_case.repeat = 2;
  if (groups_.joins_a_group(elusive)) return false;
  failure = reproducer_.explained(failure, lead.discovery.earlier);
  return true;
}

bool Triage::joins_a_sibling(const Lead& lead) {
  const Failure& failure = lead.discovery.failure;
  for (const FailureGroups::Probe& probe : groups_.sibling_probes(failure)) {
    const std::optional<Finding>& echo = attempts_.run(probe.test_case, probe.test_case).finding;
    if (!echo || echo->signature() != failure.finding.signature()) continue;
    groups_.join_sibling(lead, probe);
    return true;
  }
  return false;
}

Triage::Replay Triage::replay(Discovery& saved) {
  const Case& test_case = saved.failure.test_case;
  const bool has_finding = !saved.failure.finding.message.empty();
  if (has_finding && groups_.has_group_for(saved.failure)) return Replay::says_nothing_new;
  if (saved.failure.finding.lost_device) return Replay::fails;
  // What an earlier case left in memory could hide the failure, or cause one.
  backend_->start_afresh();
  const Verdict verdict = judge(test_case, *backend_);
  if (!verdict.finding) return verdict.proves_a_fix() ? Replay::passes : Replay::says_nothing_new;
  const Finding before = std::exchange(saved.failure.finding, *verdict.finding);
  if (groups_.has_group_for(saved.failure)) return Replay::says_nothing_new;
  const bool same = before.signature() == verdict.finding->signature();
  if (!same) saved.index.reset();
  if (test_case.repeat > 1) {
    saved.failure.finding.intermittent =
        before.intermittent ? before.intermittent
                            : reproducer_.measured(saved.failure).finding.intermittent;
  }
  if (verdict.finding->lost_device) return Replay::fails;
  if (saved.shrunk && (!same || !has_finding))
    saved.trigger = find_trigger(saved.failure, attempts_, options_.shrink_seconds);
  return Replay::fails;
}

}  // namespace tilecheck
