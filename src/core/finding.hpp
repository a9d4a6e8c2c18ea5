#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"

namespace tilecheck {

enum class FindingKind : uint8_t {
  // The backend's results.
  wrong_value,
  wrong_shape,
  wrong_placement,
  size_mismatch,
  clobbered,
  unstable,
  leak,
  host_fallback,
  over_budget,
  needless_refusal,
  wrong_golden,
  // What a kernel did.
  out_of_bounds,
  misaligned_transfer,
  uninitialised,
  missing_barrier,
  race,
  circular_buffer,
  deadlock,
  // The case's own use of lifetimes and queues.
  use_after_free,
  missing_event,
  trace_misuse,
  trace_overwrite,
  // A process under test.
  crash,
  hang,
  bad_reply,
  build_failure,
  device_error,
  // A loop kernel's own faults.
  broken_promise,
  unwritten_output,
  undefined_accumulation,
  tile_limit,
  capacity,
  overlap,
  out_of_range,
  // Its analysis and scheduling.
  wrong_dependence,
  bad_schedule,
  needless_wait,
  // Warnings about it.
  hoisted_buffer,
  could_be_affine,
  spill,
  rejected_transform,
  imprecise,
  compiler_bug,
  // A warning about any result.
  unjudged,
};

inline constexpr auto kFindingKindNames = std::to_array<std::string_view>({"wrong_value",
                                                                           "wrong_shape",
                                                                           "wrong_placement",
                                                                           "size_mismatch",
                                                                           "clobbered",
                                                                           "unstable",
                                                                           "leak",
                                                                           "host_fallback",
                                                                           "over_budget",
                                                                           "needless_refusal",
                                                                           "wrong_golden",
                                                                           "out_of_bounds",
                                                                           "misaligned_transfer",
                                                                           "uninitialised",
                                                                           "missing_barrier",
                                                                           "race",
                                                                           "circular_buffer",
                                                                           "deadlock",
                                                                           "use_after_free",
                                                                           "missing_event",
                                                                           "trace_misuse",
                                                                           "trace_overwrite",
                                                                           "crash",
                                                                           "hang",
                                                                           "bad_reply",
                                                                           "build_failure",
                                                                           "device_error",
                                                                           "broken_promise",
                                                                           "unwritten_output",
                                                                           "undefined_accumulation",
                                                                           "tile_limit",
                                                                           "capacity",
                                                                           "overlap",
                                                                           "out_of_range",
                                                                           "wrong_dependence",
                                                                           "bad_schedule",
                                                                           "needless_wait",
                                                                           "hoisted_buffer",
                                                                           "could_be_affine",
                                                                           "spill",
                                                                           "rejected_transform",
                                                                           "imprecise",
                                                                           "compiler_bug",
                                                                           "unjudged"});
constexpr Names names_of(FindingKind /*tag*/) { return kFindingKindNames; }

/// Neighbouring elements of a tensor, by their positions in row-major order.
struct ElementRun {
  int64_t first = 0;
  int64_t count = 0;
};

inline constexpr size_t kMostWrongRuns = 2048;

/// How often a case has failed.
struct FailureRate {
  int64_t failures = 0;
  int64_t runs = 0;
};

/// What a wrong result says about its cause. Files of known failures hold these names.
enum class Symptom : uint8_t {
  none,
  /// Each wrong block float shares its exponent with tile padding, and looks rounded to a larger
  /// one.
  padding_exponent,
  /// The result is in its input's memory, and not in the one that was asked for.
  input_memory,
  /// The result counts its tile padding as elements.
  padded_shape,
  /// A result that should be a block float is bfloat16.
  lost_block_float,
};
inline constexpr auto kSymptomNames = std::to_array<std::string_view>(
    {"none", "padding_exponent", "input_memory", "padded_shape", "lost_block_float"});
constexpr Names names_of(Symptom /*tag*/) { return kSymptomNames; }

struct Finding {
  FindingKind kind = FindingKind::wrong_value;
  /// Empty where the cause does not depend on the op.
  std::string op{};
  /// Tells causes of one kind apart. It holds nothing that shrinking changes.
  std::string detail{};
  std::string message{};
  std::optional<size_t> step{};
  std::string core{};
  std::string kernel{};
  std::string buffer{};
  std::optional<int64_t> address{};
  /// "file:line" in the kernel.
  std::string source{};
  /// In the source of a loop kernel.
  std::optional<int64_t> line{};
  /// The wrong elements of `buffer`: the first kMostWrongRuns runs of them.
  std::vector<ElementRun> wrong{};
  /// If it does not show every time.
  std::optional<FailureRate> intermittent{};
  /// The backend could not start again after it, so a campaign never runs its case unasked.
  bool lost_device = false;
  /// For a declared op, the library and its version.
  std::string library{};
  /// For a race or a missing barrier in a real kernel, "file:line" of the other access.
  std::string other_source{};
  Symptom symptom = Symptom::none;

  /// Equal for failures that count as one.
  std::string signature() const {
    std::string text(name_of(kind));
    if (!op.empty()) text += ":" + op;
    if (!detail.empty()) text += ":" + detail;
    return text;
  }
};

inline bool is_of_a_declared_op(const Finding& finding) { return !finding.library.empty(); }

/// Whether a backend must start again after it.
inline bool ends_the_process(const Finding& finding) {
  return finding.kind >= FindingKind::crash && finding.kind <= FindingKind::device_error;
}

}  // namespace tilecheck
