#pragma once

#include <cstdint>

/// The table in docs/case-format.md lists these.
namespace tilecheck::limits {

// A case beyond one of these is invalid.
inline constexpr int64_t kFileBytes = int64_t{64} << 20;
inline constexpr int64_t kNpyBytes = int64_t{1} << 30;
inline constexpr int64_t kNesting = 64;
inline constexpr int64_t kSteps = 20'000;
inline constexpr int64_t kInputsPerStep = 4096;
inline constexpr int64_t kActivations = 16;
inline constexpr int64_t kOps = 8192;
inline constexpr int64_t kHistory = 4096;
inline constexpr int64_t kRepeat = 1000;
inline constexpr int64_t kNameBytes = 80;
inline constexpr int64_t kRank = 8;
inline constexpr int64_t kElements = int64_t{1} << 36;
inline constexpr int64_t kGridSide = 32;
inline constexpr int64_t kDramBanks = 64;
inline constexpr int64_t kLeastL1Bytes = 128 << 10;
inline constexpr int64_t kL1Bytes = 16 << 20;
inline constexpr int64_t kAlignment = 256;

// A case beyond one of these is valid, and can be explained, but is refused a run.
inline constexpr int64_t kElementsPerRun = int64_t{1} << 29;
inline constexpr int64_t kStepsPerRun = 1'000'000;
inline constexpr int64_t kProductsPerRun = int64_t{1} << 37;

}  // namespace tilecheck::limits
