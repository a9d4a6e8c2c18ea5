#include "properties/engine/campaign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "properties/engine/batches.hpp"
#include "properties/engine/property.hpp"
#include "properties/engine/triage.hpp"

namespace tilecheck {
namespace {

constexpr double kProgressSeconds = 0.25;
constexpr int64_t kMostLackingInARow = 100'000;
/// After so many set-up errors in a row the device counts as lost. After as many refusals the
/// backend starts anew, in case it has leaked its memory.
constexpr int64_t kMostSetbacksInARow = 25;

Scope narrowed(Scope scope, const Capabilities& backend) {
  if (scope.arch && backend.device && *scope.arch != backend.device->arch) {
    throw InvalidInput("--arch",
                       fmt::format("{} is a {}", backend.name, name_of(backend.device->arch)));
  }
  const Capabilities chosen = std::exchange(scope.backend, backend);
  scope.backend.layouts.narrow_to(chosen.layouts);
  scope.backend.buffer_types.narrow_to(chosen.buffer_types);
  scope.backend.memory_layouts.narrow_to(chosen.memory_layouts);
  scope.dtypes = scope.dtypes & scope.backend.usable_dtypes();
  if (scope.dtypes.empty()) throw InvalidInput("--dtype", backend.name + " takes none of these");
  return scope;
}

std::vector<const Property*> rotation_for(const CampaignOptions& options, const Scope& scope) {
  // The model's calls are judged as that property's are, whatever the backend could draw.
  if (!options.model.empty()) return {property_rotation({"values"}, {})[0]};
  std::vector<const Property*> rotation = property_rotation(options.properties, scope);
  if (options.fuzzing)
    std::erase_if(rotation, [](const Property* property) { return property->generate == nullptr; });
  return rotation;
}

std::unique_ptr<Guide> guide_for(const CampaignOptions& options, const Scope& scope,
                                 const std::vector<const Property*>& rotation) {
  if (options.fuzzing) return make_fuzzer(scope, rotation, *options.fuzzing);
  if (!options.model.empty())
    return make_model_guide(scope, options.model, options.seconds || options.cases);
  return make_guide(scope, options.seconds.has_value(),
                    std::ranges::count(rotation, "values", &Property::name) > 0);
}

int64_t cases_left(const CampaignOptions& options) {
  return options.shard.share_of(options.cases.value_or(kSaturated)) - options.resumed.cases;
}

/// The code under test may have been mended since the last sitting.
CampaignOptions without_fixed(CampaignOptions options, Backend& backend,
                              const CampaignListener& listener) {
  std::vector<Discovery> unfixed;
  bool has_device = true;
  for (Discovery& found : options.resumed.discoveries) {
    auto& [test_case, finding] = found.failure;
    if (found.shrunk && found.has_case() && !finding.lost_device && !found.was_seen_only_once() &&
        has_device && !options.is_interrupted()) {
      backend.start_afresh();
      const Verdict verdict = judge(test_case, backend);
      finding.lost_device = verdict.finding && verdict.finding->lost_device;
      has_device = !finding.lost_device;
      if (verdict.proves_a_fix()) {
        if (listener.replayed) listener.replayed(found, true);
        continue;
      }
    }
    unfixed.push_back(std::move(found));
  }
  options.resumed.discoveries = std::move(unfixed);
  return options;
}

/// What one thread owns.
struct Worker {
  Backend& backend;
  Triage triage;
  int64_t lacking_in_a_row = 0;
  int64_t errors_in_a_row = 0;
  int64_t refusals_in_a_row = 0;
  /// Why its backend is of no more use.
  std::string loss{};
};

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const CampaignListener& listener, Backend& first)
      : options_(options),
        listener_(listener),
        first_(first),
        scope_(narrowed(options.scope, first.capabilities())),
        external_(scope_.backend.external),
        rotation_(rotation_for(options, scope_)),
        guide_(guide_for(options, scope_, rotation_)),
        groups_(options.known, options.resumed, *guide_, external_),
        batches_(options.resumed.next_position, cases_left(options), groups_by_signature()),
        totals_(options.resumed) {
    totals_.scope = scope_;
    totals_.lost.clear();
    guide_->introduce(totals_);
  }

  CampaignTotals run(const BackendFactory& make_backend) && {
    Worker first = worker_on(first_);
    guarded([&] { take_up_earlier_work(first); });
    start_ = Clock::now();
    {
      std::vector<std::jthread> helpers;
      for (int job = 1; job < options_.jobs && !is_over(); ++job)
        helpers.emplace_back([&] { guarded([&] { help(*make_backend()); }); });
      guarded([&] { work(first); });
    }
    report(true);
    if (error_) std::rethrow_exception(error_);
    return snapshot();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Worker worker_on(Backend& backend) {
    return {backend, Triage(options_, groups_, backend, *guide_)};
  }

  /// Whether a failure's signature alone tells where it is counted.
  bool groups_by_signature() const {
    const auto has_needs = [](const Group& group) { return !group.needs.empty(); };
    return !external_ && std::ranges::none_of(options_.known, has_needs);
  }

  /// The clock stands while earlier work is taken up, or that could use all of a short campaign.
  double elapsed() const {
    return options_.resumed.seconds +
           (start_ ? std::chrono::duration<double>(Clock::now() - *start_).count() : 0);
  }

  bool is_over() const {
    return stopped_ || options_.is_interrupted() ||
           (options_.seconds && elapsed() >= *options_.seconds);
  }

  void guarded(const std::function<void()>& task) {
    try {
      task();
    } catch (const Triage::Interrupted&) {
      stopped_ = true;
    } catch (const HarnessError& error) {
      lose(error.what());
    } catch (...) {
      const std::scoped_lock lock(totals_mutex_);
      error_ = std::current_exception();
      stopped_ = true;
    }
  }

  /// Ends the campaign in good order. All that it has found still counts.
  void lose(const std::string& cause) {
    const std::scoped_lock lock(totals_mutex_);
    if (totals_.lost.empty()) totals_.lost = cause;
    stopped_ = true;
  }

  void take_up_earlier_work(Worker& worker) {
    report(true);
    for (Lead& lead : groups_.unsettled()) {
      // Its file may have been written after the last record, and must still go once it is shrunk.
      announce(lead);
      follow(lead, worker);
    }
    for (const Discovery& saved : options_.saved) replay(saved, worker);
  }

  void replay(Discovery saved, Worker& worker) {
    const Triage::Replay outcome = worker.triage.replay(saved);
    if (outcome == Triage::Replay::says_nothing_new) return;
    if (outcome == Triage::Replay::fails) {
      Lead lead = groups_.sight(saved).value();
      if (!saved.shrunk) return follow(lead, worker);
      groups_.settle(lead);
      saved = lead.discovery;
    }
    if (listener_.replayed) listener_.replayed(saved, outcome == Triage::Replay::passes);
    if (outcome == Triage::Replay::fails) report(true);
  }

  void help(Backend& backend) {
    Worker worker = worker_on(backend);
    work(worker);
  }

  /// A batch that is begun is finished, as those after it could not be counted otherwise.
  void work(Worker& worker) {
    for (int64_t size = 1; !is_over();) {
      std::optional<Batch> batch = claim(size);
      if (!batch || options_.shard.index_at(batch->first) >= guide_->end()) return;
      const double began = elapsed();
      run_batch(*batch, worker);
      const double now = elapsed();
      if (!external_) size = next_batch_size(size, now - began);
      std::vector<Lead> leads = hand_in(std::move(*batch));
      for (Lead& lead : leads) announce(lead);
      if (!leads.empty() || is_report_due(now)) report(!leads.empty());
      for (Lead& lead : leads) follow(lead, worker);
      if (!worker.loss.empty()) lose(worker.loss);
    }
  }

  std::optional<Batch> claim(int64_t size) {
    const std::scoped_lock lock(totals_mutex_);
    return batches_.claim(size);
  }

  void run_batch(Batch& batch, Worker& worker) {
    std::map<std::string_view, int64_t> by_property;
    for (int64_t position = batch.first; position < batch.end; ++position) {
      const int64_t index = options_.shard.index_at(position);
      const Property& property = *rotation_[index % std::ssize(rotation_)];
      Trial trial{.property = property.name, .seed = seed_of_case(options_, index), .index = index};
      if (!try_case(property, trial, worker)) continue;
      ++by_property[trial.property];
      count(trial, index, batch, worker);
    }
    for (const auto& [name, count] : by_property)
      batch.totals.by_property[std::string(name)] = count;
  }

  /// False if the case is passed over.
  bool try_case(const Property& property, Trial& trial, Worker& worker) {
    if (property.generate == nullptr) {
      if (auto report = falsify_allocator(trial.seed, 1))
        trial.verdict.finding = {.kind = FindingKind::size_mismatch,
                                 .detail = "allocator_model",
                                 .message = std::move(*report)};
      return true;
    }
    if (!guide_->supplies(trial)) {
      const std::optional<Scope> focus = guide_->focus(trial);
      trial.test_case = draw_case(property, focus ? *focus : scope_, trial.seed);
    } else if (trial.test_case.is_empty()) {
      return false;
    }
    if (!admits(trial, worker)) return false;
    const double began = external_ ? elapsed() : 0;
    trial.verdict = judge(trial.test_case, worker.backend,
                          {.twins = property.twins, .is_preview = trial.is_preview});
    if (external_) {
      learn(trial, worker, elapsed() - began);
    } else {
      guide_->learn(trial, 0);
    }
    return !options_.fuzzing || (!trial.test_case.is_empty() && !trial.is_preview);
  }

  bool admits(const Trial& trial, Worker& worker) {
    if (const std::optional<std::string> lacking = guide_->lack(trial)) {
      if (++worker.lacking_in_a_row < kMostLackingInARow) return false;
      throw HarnessError("no generated case suits the backend; the last needed " + *lacking);
    }
    worker.lacking_in_a_row = 0;
    return guide_->admits(trial);
  }

  void learn(Trial& trial, Worker& worker, double seconds) {
    const Verdict& verdict = trial.verdict;
    // A batch system's signal reaches the backend too, and that death is no finding.
    if (verdict.finding && options_.is_interrupted()) throw Triage::Interrupted{};
    guide_->learn(trial, seconds);
    const bool is_error = verdict.refusal && verdict.refusal->setup_error;
    worker.errors_in_a_row = is_error ? worker.errors_in_a_row + 1 : 0;
    worker.refusals_in_a_row = verdict.refusal && !is_error ? worker.refusals_in_a_row + 1 : 0;
    if (worker.refusals_in_a_row == kMostSetbacksInARow) worker.backend.start_afresh();
    if (worker.errors_in_a_row == kMostSetbacksInARow)
      worker.loss = fmt::format("{} cases in a row met a set-up error", kMostSetbacksInARow);
    if (verdict.finding && verdict.finding->lost_device)
      worker.loss = "the backend cannot start again after " + verdict.finding->signature();
  }

  void count(Trial& trial, int64_t index, Batch& batch, const Worker& worker) const {
    const Verdict& verdict = trial.verdict;
    batch.totals.add_case(trial.test_case, verdict);
    guide_->count(trial, batch.totals);
    if (!verdict.finding) return;
    batch.add_failure({.failure = {std::move(trial.test_case), *verdict.finding},
                       .property = std::string(trial.property),
                       .seed = options_.seed,
                       .index = index,
                       .seconds = elapsed(),
                       .count = 1,
                       .earlier = worker.backend.history()},
                      groups_by_signature());
  }

  /// Counts all that is next in order, and gives the failures in it that are new.
  std::vector<Lead> hand_in(Batch batch) {
    const std::scoped_lock lock(totals_mutex_);
    std::optional<Batch> ready = batches_.hand_in(std::move(batch));
    if (!ready || stopped_) return {};
    totals_.add_counts(ready->totals);
    totals_.next_position = ready->end;
    std::vector<Lead> leads;
    for (Discovery& failure : ready->totals.discoveries) {
      std::optional<Lead> lead = options_.shard.count > 1
                                     ? groups_.sight_in_shard(std::move(failure))
                                     : groups_.sight(std::move(failure));
      if (!lead) continue;
      leads.push_back(std::move(*lead));
      if (!options_.stop_at_first) continue;
      stopped_ = true;
      break;
    }
    return leads;
  }

  void announce(Lead& lead) {
    const std::scoped_lock lock(listener_mutex_);
    if (listener_.sighted) listener_.sighted(lead.discovery);
    groups_.name_file(lead);
  }

  void follow(Lead& lead, Worker& worker) {
    bool stands = true;
    try {
      stands = worker.triage.work_out(lead);
    } catch (const HarnessError& error) {
      // Its own case or a smaller one has done that, and would again.
      lead.discovery.failure.finding.lost_device = true;
      lose(error.what());
    }
    {
      // No report may show it as shrunk before its file is written.
      const std::scoped_lock lock(listener_mutex_);
      if (stands && groups_.settle(lead)) {
        listener_.discovered(lead.discovery);
        groups_.name_file(lead);
      } else if (listener_.dismissed) {
        listener_.dismissed(lead.discovery);
      }
    }
    report(true);
  }

  /// True for one worker only, so that the others never wait for a disk or a terminal.
  bool is_report_due(double now) {
    double last = last_report_;
    return now >= last + kProgressSeconds && last_report_.compare_exchange_strong(last, now);
  }

  void report(bool news) {
    if (!listener_.progressed) return;
    const std::scoped_lock lock(listener_mutex_);
    listener_.progressed(snapshot(), news);
  }

  CampaignTotals snapshot() {
    const std::scoped_lock lock(totals_mutex_);
    CampaignTotals totals = totals_;
    groups_.report_in(totals);
    totals.seconds = elapsed();
    return totals;
  }

  const CampaignOptions& options_;
  const CampaignListener& listener_;
  Backend& first_;
  const Scope scope_;
  const bool external_;
  const std::vector<const Property*> rotation_;

  std::optional<Clock::time_point> start_;
  std::atomic<bool> stopped_ = false;
  std::atomic<double> last_report_ = options_.resumed.seconds;
  const std::unique_ptr<Guide> guide_;
  FailureGroups groups_;
  /// Taken before the next, where both are.
  std::mutex listener_mutex_;
  /// For all below.
  std::mutex totals_mutex_;
  BatchQueue batches_;
  CampaignTotals totals_;
  std::exception_ptr error_;
};

}  // namespace

uint64_t seed_of_case(const CampaignOptions& options, int64_t index) {
  return random_word(options.seed, index);
}

CampaignTotals run_campaign(const CampaignOptions& options, const BackendFactory& make_backend,
                            const CampaignListener& listener) {
  const std::unique_ptr<Backend> first = make_backend();
  const CampaignOptions current = without_fixed(options, *first, listener);
  return Campaign(current, listener, *first).run(make_backend);
}

}  // namespace tilecheck
