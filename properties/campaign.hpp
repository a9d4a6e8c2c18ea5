#pragma once

#include <atomic>
#include <functional>

#include "properties/coverage.hpp"
#include "properties/properties.hpp"
#include "properties/shrink/shrink.hpp"

namespace tilecheck {

struct CampaignOptions {
  uint64_t seed = 0;
  Scope scope{};
  std::vector<std::string> properties{};
  /// It ends at whichever comes first.
  std::optional<int64_t> cases{};
  std::optional<double> seconds{};
  int jobs = 1;
  bool stop_at_first = false;
  /// Set from outside to end it early.
  const std::atomic<bool>* interrupted = nullptr;
};

/// Case `index` of a campaign depends on its seed and scope alone, and not on jobs or timing.
uint64_t seed_of_case(const CampaignOptions& options, int64_t index);

/// One distinct failure.
struct Discovery {
  /// Shrunk. The allocator's model has no case, and leaves it empty.
  Failure failure;
  std::string_view property;
  int64_t index = 0;
  /// Until it was first seen, before shrinking.
  double seconds = 0;
};

struct CampaignTotals {
  int64_t cases = 0;
  int64_t refused = 0;
  double seconds = 0;
  /// How often each signature was seen.
  std::map<std::string, int64_t> failures{};
  std::map<std::string_view, int64_t> by_property{};
  Coverage coverage{};
};

/// Called one at a time.
struct CampaignListener {
  std::function<void(const Discovery&)> discovered;
  /// A few times a second.
  std::function<void(const CampaignTotals&)> progressed{};
};

/// Keeps going after a failure, and shrinks only the first of each signature.
CampaignTotals run_campaign(const CampaignOptions& options, const BackendFactory& make_backend,
                            const CampaignListener& listener);

}  // namespace tilecheck
