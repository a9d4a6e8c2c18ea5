#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"

namespace tilecheck {

/// A second run that must give the same bits as the first.
enum class Twin : uint8_t {
  /// Every tensor interleaved in DRAM, under other alignments.
  placement,
  timing,
  no_cache,
};
inline constexpr std::array<Twin, 3> kAllTwins{Twin::placement, Twin::timing, Twin::no_cache};

struct JudgeOptions {
  std::span<const Twin> twins = kAllTwins;
  /// Keeps `Verdict::final_values`.
  bool keep_values = false;
  /// See RunOptions. Nothing is judged.
  bool is_preview = false;
};

/// One execution of an op.
struct CallOutcome {
  size_t step;
  /// Why it went unjudged. Empty if it was judged.
  std::string doubt{};
  /// The doubt is only that the backend does not work its values out. Its kernels were checked.
  bool is_sanitized = false;
};

struct KernelReport;

struct Verdict {
  /// The first wrong step's. What follows from it is not reported.
  std::optional<Finding> finding{};
  std::optional<Refusal> refusal{};
  std::vector<StepReport> steps{};
  std::vector<TensorReport> tensors{};
  std::map<TensorId, SharedTensor> final_values{};
  std::vector<CallOutcome> calls{};
  /// For a loop kernel, which can have several findings.
  std::shared_ptr<const KernelReport> kernel{};

  /// "pass", "fail", "refused", or "error" for a fault of the set-up
  std::string_view word() const;
  /// It passed, and no call went unjudged.
  bool proves_a_fix() const;
};

/// Runs a case on the backend and puts it to every oracle. An external backend first runs the
/// case's history, and repeats it all as often as the case says or until it fails.
Verdict judge(const Case& test_case, Backend& backend, const JudgeOptions& options = {});

struct RunLimit {
  const char* what;
  int64_t amount;
  int64_t most;
};
/// The refusal for the first limit that a case exceeds.
std::optional<Refusal> refusal_over(std::initializer_list<RunLimit> limits);

}  // namespace tilecheck
