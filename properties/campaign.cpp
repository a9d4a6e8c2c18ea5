#include "properties/campaign.hpp"

#include <fmt/format.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "properties/rapid.hpp"
#include "properties/steering.hpp"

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

/// The group's case with `op` in place of its own, if the two are of one family and the failures
/// look alike.
std::optional<Case> with_sibling(const Group& group, Op op, Finding finding) {
  if (!group.witness) return std::nullopt;
  Case probe = *group.witness;
  for (Step& step : probe.steps) {
    finding.op = name_of(step.op);
    if (is_device_op(op) && family_of(step.op) == family_of(op) &&
        finding.signature() == group.signature)
      step.op = op;
  }
  return probe != *group.witness && try_validate(probe) ? std::optional(probe) : std::nullopt;
}

bool has_last_words(const Finding& finding) {
  return finding.kind == FindingKind::crash && !finding.detail.empty() &&
         !finding.detail.starts_with("signal_");
}

/// The op matters little then: it is the code beneath that spoke.
bool dies_alike(const std::string& signature, const Finding& finding) {
  return has_last_words(finding) && signature.starts_with("crash:") &&
         signature.ends_with(":" + finding.detail);
}

/// Iota starts with 0, which fresh memory holds too. A shrunk case may then miss an output that is
/// never written, though it failed in a process that had run others.
Case with_random_inputs(Case test_case) {
  for (Step& step : test_case.steps) {
    if (step.data.fill == Fill::iota) step.data = {};
  }
  return test_case;
}

/// What one thread owns.
struct Worker {
  Backend& backend;
  Attempts attempts{backend};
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
        rotation_(property_rotation(options.properties, scope_)),
        steering_(options.seconds.has_value()) {
    for (const Group& group : options.known) add_group(group, groups_.size());
  }

  CampaignTotals run(const BackendFactory& make_backend) && {
    {
      std::vector<std::jthread> helpers;
      for (int job = 1; job < options_.jobs; ++job)
        helpers.emplace_back([&] { guarded([&] { work(*make_backend()); }); });
      guarded([&] { work(first_); });
    }
    if (error_) std::rethrow_exception(error_);
    totals_.seconds = elapsed();
    totals_.scope = scope_;
    return std::move(totals_);
  }

 private:
  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  bool is_over() const {
    return stopped_ || (options_.interrupted != nullptr && *options_.interrupted) ||
           (options_.seconds && elapsed() >= *options_.seconds);
  }

  void guarded(const std::function<void()>& task) {
    try {
      task();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      error_ = std::current_exception();
      stopped_ = true;
    }
  }

  void work(Backend& backend) {
    Worker worker{backend};
    const int64_t wanted = options_.cases.value_or(INT64_MAX);
    while (!is_over() && started_++ < wanted) {
      while (!is_over() && !try_case(next_index_++, worker)) {
      }
    }
  }

  /// False if the case is passed over.
  bool try_case(int64_t index, Worker& worker) {
    Trial trial{*rotation_[index % std::ssize(rotation_)], index};
    const uint64_t seed = seed_of_case(options_, index);
    const bool external = scope_.backend.external;
    const double began = external ? elapsed() : 0;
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
    if (external) {
      const std::scoped_lock lock(mutex_);
      steering_.learn(trial.test_case, trial.plan, trial.verdict);
      // Triage is not charged: an op with one bug deserves the time to find its next.
      steering_.charge(trial.test_case, elapsed() - began);
    }
    if (count(trial)) triage(trial, worker);
    return true;
  }

  bool admits(const Trial& trial, Worker& worker) {
    if (const auto lacking = scope_.backend.lack(trial.test_case, trial.plan)) {
      if (++worker.lacking_in_a_row < kMostLackingInARow) return false;
      throw HarnessError("no generated case suits the backend; the last needed " + *lacking);
    }
    worker.lacking_in_a_row = 0;
    if (!scope_.backend.external) return true;
    const std::scoped_lock lock(mutex_);
    return steering_.admits(trial.test_case, trial.plan,
                            scramble(seed_of_case(options_, trial.index)));
  }

  /// True for a failure that belongs to no group yet.
  bool count(const Trial& trial) {
    const Verdict& verdict = trial.verdict;
    const std::scoped_lock lock(mutex_);
    ++totals_.cases;
    ++totals_.by_property[trial.property.name];
    if (verdict.refusal && verdict.refusal->setup_error) {
      ++totals_.setup_errors[verdict.refusal->reason];
    } else if (verdict.refusal) {
      ++totals_.refused;
    } else if (trial.property.generate != nullptr) {
      totals_.coverage.add(trial.test_case, trial.plan, verdict);
    }
    if (const double now = elapsed();
        listener_.progressed && now >= totals_.seconds + kProgressSeconds) {
      totals_.seconds = now;
      listener_.progressed(totals_);
    }
    if (!verdict.finding || joins_a_group(trial.test_case, *verdict.finding)) return false;
    // Its group is settled already, so other threads need not shrink the same failure meanwhile.
    if (!scope_.backend.external) open_group({verdict.finding->signature()});
    return true;
  }

  /// Counts the failure if it does. The caller holds the lock.
  bool joins_a_group(const Case& test_case, const Finding& finding) {
    const bool by_needs = scope_.backend.external;
    const std::string signature = finding.signature();
    const Traits traits =
        by_needs ? traits_of(test_case, validate(test_case), finding.step) : Traits{};
    for (size_t i = 0; i < groups_.size(); ++i) {
      const bool same = groups_[i].signature == signature;
      if (!same && !dies_alike(groups_[i].signature, finding)) continue;
      if (by_needs && !(same && has_last_words(finding)) && !meets(traits, groups_[i].needs))
        continue;
      count_in(homes_[i]);
      if (!same && homes_[i] >= options_.known.size())
        totals_.also_in[labels_[homes_[i]]].insert(finding.op);
      if (by_needs) steering_.avoid(finding, groups_[i].needs);
      return true;
    }
    return false;
  }

  void count_in(size_t group) {
    ++(group < options_.known.size() ? totals_.known[group] : totals_.failures[labels_[group]]);
  }

  /// Ops of one family share most of their code. If a group's own case fails alike with this op
  /// put in, it is the same bug.
  bool joins_a_sibling(const Trial& trial, const Finding& finding, Attempts& attempts) {
    if (!finding.step) return false;
    const Traits traits = traits_of(trial.test_case, trial.plan, finding.step);
    std::unique_lock lock(mutex_);
    for (size_t i = 0; i < groups_.size(); ++i) {
      const std::optional<Case> probe =
          with_sibling(groups_[i], trial.test_case.steps[*finding.step].op, finding);
      if (!probe || !meets(traits, groups_[i].needs)) continue;
      lock.unlock();
      const std::optional<Finding> echo = attempts.run(*probe).finding;
      lock.lock();
      if (!echo || echo->signature() != finding.signature()) continue;
      add_group({finding.signature(), groups_[i].needs}, i);
      count_in(i);
      if (i >= options_.known.size()) totals_.also_in[labels_[i]].insert(finding.op);
      return true;
    }
    return false;
  }

  void add_group(Group group, size_t home, std::string label = "") {
    groups_.push_back(std::move(group));
    homes_.push_back(home);
    labels_.push_back(std::move(label));
  }

  /// Gives its label. The caller holds the lock.
  std::string open_group(Group group) {
    std::string label = group.signature;
    for (int n = 2; totals_.failures.contains(label); ++n)
      label = fmt::format("{} #{}", group.signature, n);
    totals_.failures[label] = 1;
    add_group(std::move(group), groups_.size(), label);
    return label;
  }

  /// The smallest form of the failure that a fresh process shows again.
  std::optional<Failure> confirmed(const Failure& shrunk, const Failure& original,
                                   Backend& backend) {
    std::vector<Case> cases{shrunk.test_case, with_random_inputs(shrunk.test_case),
                            isolated(original).value_or(original.test_case), original.test_case};
    cases.erase(std::ranges::unique(cases).begin(), cases.end());
    for (const Case& test_case : cases) {
      backend.start_afresh();
      const Verdict again = judge(test_case, validate(test_case), backend);
      if (again.finding && again.finding->signature() == original.finding.signature())
        return Failure{test_case, *again.finding};
    }
    const std::scoped_lock lock(mutex_);
    ++totals_.unconfirmed[original.finding.signature()];
    return std::nullopt;
  }

  bool is_duplicate(const Failure& failure) {
    const std::scoped_lock lock(mutex_);
    return joins_a_group(failure.test_case, failure.finding);
  }

  void triage(const Trial& trial, Worker& worker) {
    const Failure original{trial.test_case, trial.verdict.finding.value()};
    if (scope_.backend.external && joins_a_sibling(trial, original.finding, worker.attempts))
      return;
    Discovery discovery{original, trial.property.name, trial.index, elapsed()};
    Failure& failure = discovery.failure;
    discovery.label = failure.finding.signature();
    if (options_.stop_at_first) stopped_ = true;
    const bool has_case = trial.property.generate != nullptr;
    if (has_case) failure = shrink(original, worker.attempts, options_.shrink_seconds);
    if (scope_.backend.external) {
      if (is_duplicate(failure)) return;
      std::optional<Failure> again = confirmed(failure, original, worker.backend);
      if (!again) return;
      failure = std::move(*again);
    }
    if (has_case && !options_.stop_at_first)
      discovery.trigger = find_trigger(failure, worker.attempts, options_.shrink_seconds);
    const std::scoped_lock lock(mutex_);
    if (scope_.backend.external) {
      if (joins_a_group(failure.test_case, failure.finding)) return;
      const Needs needs = discovery.trigger.for_grouping();
      discovery.label = open_group({discovery.label, needs, failure.test_case});
      steering_.avoid(failure.finding, needs);
    }
    listener_.discovered(discovery);
  }

  const CampaignOptions& options_;
  const CampaignListener& listener_;
  Backend& first_;
  Scope scope_;
  std::vector<const Property*> rotation_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<int64_t> started_ = 0;
  std::atomic<int64_t> next_index_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  Steering steering_;
  /// The known ones first.
  std::vector<Group> groups_;
  /// For each, the group in which its failures are counted: itself, or one of a sibling op.
  std::vector<size_t> homes_;
  std::vector<std::string> labels_;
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
  return Campaign(options, listener, *first).run(make_backend);
}

}  // namespace tilecheck
