#include "properties/campaign.hpp"

#include <chrono>
#include <mutex>
#include <thread>

#include "properties/rapid.hpp"

namespace tilecheck {
namespace {

constexpr double kProgressSeconds = 0.25;

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const CampaignListener& listener)
      : options_(options),
        listener_(listener),
        rotation_(property_rotation(options.properties, options.scope)) {}

  CampaignTotals run(const BackendFactory& make_backend) && {
    {
      std::vector<std::jthread> helpers;
      for (int job = 1; job < options_.jobs; ++job)
        helpers.emplace_back([&] { work(make_backend); });
      work(make_backend);
    }
    if (error_) std::rethrow_exception(error_);
    totals_.seconds = elapsed();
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

  void work(const BackendFactory& make_backend) {
    try {
      const std::unique_ptr<Backend> backend = make_backend();
      for (int64_t index = 0;
           !is_over() && (index = next_index_++) < options_.cases.value_or(INT64_MAX);)
        try_case(index, *backend);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      error_ = std::current_exception();
      stopped_ = true;
    }
  }

  void try_case(int64_t index, Backend& backend) {
    const Property& property = *rotation_[index % std::ssize(rotation_)];
    const uint64_t seed = seed_of_case(options_, index);
    Case test_case;
    Plan plan{};
    Verdict verdict;
    if (property.generate != nullptr) {
      test_case = draw_case(property, options_.scope, seed);
      plan = validate(test_case);
      verdict = judge(test_case, plan, backend, {.twins = property.twins});
    } else if (auto report = falsify_allocator(seed, 1)) {
      verdict.finding = {.kind = FindingKind::size_mismatch,
                         .detail = "allocator_model",
                         .message = std::move(*report)};
    }
    if (!count(property, test_case, plan, verdict) || !verdict.finding) return;

    Discovery discovery{
        {std::move(test_case), std::move(*verdict.finding)}, property.name, index, elapsed()};
    if (options_.stop_at_first) stopped_ = true;
    if (property.generate != nullptr)
      discovery.failure = shrink(std::move(discovery.failure), backend);
    const std::scoped_lock lock(mutex_);
    listener_.discovered(discovery);
  }

  /// True for the first failure of its signature.
  bool count(const Property& property, const Case& test_case, const Plan& plan,
             const Verdict& verdict) {
    const std::scoped_lock lock(mutex_);
    ++totals_.cases;
    ++totals_.by_property[property.name];
    if (verdict.refusal) {
      ++totals_.refused;
    } else if (property.generate != nullptr) {
      totals_.coverage.add(test_case, plan, verdict);
    }
    if (const double now = elapsed();
        listener_.progressed && now >= totals_.seconds + kProgressSeconds) {
      totals_.seconds = now;
      listener_.progressed(totals_);
    }
    return verdict.finding && totals_.failures[verdict.finding->signature()]++ == 0;
  }

  const CampaignOptions& options_;
  const CampaignListener& listener_;
  std::vector<const Property*> rotation_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<int64_t> next_index_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  CampaignTotals totals_;
  std::exception_ptr error_;
};

}  // namespace

uint64_t seed_of_case(const CampaignOptions& options, int64_t index) {
  return random_word(options.seed, index);
}

CampaignTotals run_campaign(const CampaignOptions& options, const BackendFactory& make_backend,
                            const CampaignListener& listener) {
  return Campaign(options, listener).run(make_backend);
}

}  // namespace tilecheck
