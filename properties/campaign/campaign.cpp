#include "properties/campaign/campaign.hpp"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "properties/campaign/batches.hpp"
#include "properties/campaign/steering.hpp"
#include "properties/campaign/triage.hpp"
#include "properties/rapid.hpp"

namespace tilecheck {
namespace {

constexpr double kProgressSeconds = 0.25;
constexpr int64_t kMostLackingInARow = 100'000;

Scope narrowed(Scope scope, const Capabilities& backend) {
  if (scope.arch && backend.device && *scope.arch != backend.device->arch) {
    throw InvalidInput("--arch",
                       fmt::format("{} is a {}", backend.name, name_of(backend.device->arch)));
  }
  scope.backend = backend;
  scope.dtypes = scope.dtypes & backend.usable_dtypes();
  if (scope.dtypes.empty()) throw InvalidInput("--dtype", backend.name + " takes none of these");
  return scope;
}

int64_t cases_left(const CampaignOptions& options) {
  return options.shard.share_of(options.cases.value_or(kSaturated)) - options.resumed.cases;
}

/// The code under test may have been mended since the last sitting.
CampaignOptions without_fixed(CampaignOptions options, Backend& backend,
                              const CampaignListener& listener) {
  std::erase_if(options.resumed.discoveries, [&](const Discovery& found) {
    if (!found.shrunk || !found.has_case() || options.is_interrupted()) return false;
    const Case& test_case = found.failure.test_case;
    backend.start_afresh();
    const Verdict verdict = judge(test_case, validate(test_case), backend);
    if (verdict.finding || verdict.refusal) return false;
    if (listener.replayed) listener.replayed(found, true);
    return true;
  });
  return options;
}

/// What one thread owns.
struct Worker {
  Backend& backend;
  Triage triage;
  int64_t lacking_in_a_row = 0;
};

/// One generated case on its way through a campaign.
struct Trial {
  const Property& property;
  int64_t index;
  Case test_case{};
  Plan plan{};
  Verdict verdict{};
};

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const CampaignListener& listener, Backend& first)
      : options_(options),
        listener_(listener),
        first_(first),
        scope_(narrowed(options.scope, first.capabilities())),
        external_(scope_.backend.external),
        rotation_(property_rotation(options.properties, scope_)),
        steering_(options.seconds.has_value()),
        groups_(options.known, options.resumed, external_ ? &steering_ : nullptr),
        batches_(options.resumed.next_position, cases_left(options), !external_),
        totals_(options.resumed) {
    totals_.scope = scope_;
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

  Worker worker_on(Backend& backend) { return {backend, Triage(options_, groups_, backend)}; }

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
    } catch (...) {
      const std::scoped_lock lock(totals_mutex_);
      error_ = std::current_exception();
      stopped_ = true;
    }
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
      if (!batch) return;
      const double began = elapsed();
      run_batch(*batch, worker);
      const double now = elapsed();
      if (!external_) size = next_batch_size(size, now - began);
      std::vector<Lead> leads = hand_in(std::move(*batch));
      for (Lead& lead : leads) announce(lead);
      if (!leads.empty() || is_report_due(now)) report(!leads.empty());
      for (Lead& lead : leads) follow(lead, worker);
    }
  }

  std::optional<Batch> claim(int64_t size) {
    const std::scoped_lock lock(totals_mutex_);
    return batches_.claim(size);
  }

  void run_batch(Batch& batch, Worker& worker) {
    const std::span<const Property> properties = all_properties();
    std::vector<int64_t> by_property(properties.size());
    for (int64_t position = batch.first; position < batch.end; ++position) {
      const int64_t index = options_.shard.index_at(position);
      Trial trial{*rotation_[index % std::ssize(rotation_)], index};
      if (!try_case(trial, worker)) continue;
      ++by_property[&trial.property - properties.data()];
      count(trial, batch);
    }
    for (size_t i = 0; i < properties.size(); ++i) {
      if (by_property[i] > 0)
        batch.totals.by_property[std::string(properties[i].name)] = by_property[i];
    }
  }

  /// False if the case is passed over.
  bool try_case(Trial& trial, Worker& worker) {
    const uint64_t seed = seed_of_case(options_, trial.index);
    const double began = external_ ? elapsed() : 0;
    if (trial.property.generate != nullptr) {
      trial.test_case = draw_case(trial.property, scope_, seed);
      trial.plan = validate(trial.test_case);
      if (!scope_.backend.is_ours() && !admits(trial, worker)) return false;
      trial.verdict =
          judge(trial.test_case, trial.plan, worker.backend, {.twins = trial.property.twins});
    } else if (auto report = falsify_allocator(seed, 1)) {
      trial.verdict.finding = {.kind = FindingKind::size_mismatch,
                               .detail = "allocator_model",
                               .message = std::move(*report)};
    }
    if (external_) {
      // A batch system's signal reaches the backend too, and that death is no finding.
      if (trial.verdict.finding && options_.is_interrupted()) throw Triage::Interrupted{};
      steering_.learn(trial.test_case, trial.plan, trial.verdict);
      // Triage is not charged: an op with one bug deserves the time to find its next.
      steering_.charge(trial.test_case, elapsed() - began);
    }
    return true;
  }

  bool admits(const Trial& trial, Worker& worker) {
    if (const auto lacking = scope_.backend.lack(trial.test_case, trial.plan)) {
      if (++worker.lacking_in_a_row < kMostLackingInARow) return false;
      throw HarnessError("no generated case suits the backend; the last needed " + *lacking);
    }
    worker.lacking_in_a_row = 0;
    return !external_ || steering_.admits(trial.test_case, trial.plan,
                                          scramble(seed_of_case(options_, trial.index)));
  }

  void count(Trial& trial, Batch& batch) const {
    const Verdict& verdict = trial.verdict;
    CampaignTotals& totals = batch.totals;
    ++totals.cases;
    if (verdict.refusal && verdict.refusal->setup_error) {
      ++totals.setup_errors[verdict.refusal->reason];
    } else if (verdict.refusal) {
      ++totals.refused;
    } else if (trial.property.generate != nullptr) {
      totals.coverage.add(trial.test_case, trial.plan, verdict);
    }
    if (!verdict.finding) return;
    batch.add_failure({.failure = {std::move(trial.test_case), *verdict.finding},
                       .property = std::string(trial.property.name),
                       .seed = options_.seed,
                       .index = trial.index,
                       .seconds = elapsed(),
                       .count = 1},
                      !external_);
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
    const bool stands = worker.triage.work_out(lead);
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
  Steering steering_;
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
