#pragma once

#include <array>

#include "properties/oracles/oracles.hpp"

namespace tilecheck {

/// A second run that must give the same bits as the first.
enum class Twin : uint8_t {
  /// Every tensor interleaved in DRAM, under other alignments.
  placement,
  schedule,
  no_cache,
};
inline constexpr std::array<Twin, 3> kAllTwins{Twin::placement, Twin::schedule, Twin::no_cache};

/// A hash of each snapshot, so that a large run need not be kept beside its twin.
using Fingerprints = std::map<Execution, uint64_t>;
Fingerprints fingerprints_of(const Run& run);

std::optional<Finding> check_twin(Twin twin, const Case& test_case, const Fingerprints& first,
                                  Backend& backend);

}  // namespace tilecheck
