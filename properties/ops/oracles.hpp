#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "case/signature.hpp"
#include "properties/engine/world.hpp"

/// Each oracle gives the first thing that it finds wrong.
namespace tilecheck {

/// What an op may take of each L1 for its circular buffers, whatever the size of its tensors.
inline constexpr int64_t kWorkingMemory = 256 << 10;

/// A case and what a backend made of it.
struct Evidence {
  const OpCase& test_case;
  const Plan& plan;
  const Run& run;
  bool external = false;
  Arithmetic arithmetic = Arithmetic::float32;
  const OwnOp* own_op = nullptr;

  std::string op_at(size_t step) const { return std::string(name_of(test_case.steps[step].op)); }
  /// Whether the run stopped before this step was over.
  bool cut_off(size_t step) const {
    return (run.fault && step >= run.fault->step.value_or(0)) ||
           (run.refusal && step >= run.refusal->step.value_or(0));
  }
};

/// The case's own use of lifetimes, events, traces and indices. It needs no run.
std::optional<Finding> check_usage(const Case& test_case);
/// The first of an upload's values that is outside 0 to `limit` - 1.
std::optional<int64_t> stray_index(const Data& data, const TensorType& type, int64_t limit);

struct ValueReport {
  std::optional<Finding> finding;
  /// Those that ran, up to the finding.
  std::vector<CallOutcome> calls;
};

/// Each step against the reference, on the inputs that the backend really had. Then every live
/// tensor against its last snapshot, which catches a write into a neighbour.
ValueReport check_values(const Evidence& evidence);

/// Where a result was put, against where the case asked for it.
std::optional<Finding> check_placements(const Evidence& evidence);

/// The tensor's claim and the allocator's reservation against the reference, and leaks.
std::optional<Finding> check_sizes(const Evidence& evidence);

/// A case that surely fits must not be refused.
std::optional<Finding> check_refusal(const Evidence& evidence);

/// Host traffic, programs, allocations, DRAM traffic, cores and cache hits against each op's
/// budget.
std::optional<Finding> check_budgets(const Evidence& evidence);

/// A hash of each snapshot, so that a large run need not be kept beside its twin.
using Fingerprints = std::map<Execution, uint64_t>;
Fingerprints fingerprints_of(const Run& run);
std::optional<Finding> check_twin(Twin twin, const Case& test_case, const Fingerprints& first,
                                  Backend& backend);

/// One run, put to all of the above.
Verdict judge_ops(const Case& test_case, Backend& backend, const JudgeOptions& options);
/// A warning of kind `unjudged` for each step that has such a call.
std::vector<Finding> unjudged_warnings(const OpCase& test_case, const Verdict& verdict);

/// As World::cost has it.
int64_t cost_of_ops(const Case& test_case);

/// The facts of each call, and of each call that follows one of its op. Ops share their kernels, so
/// code coverage alone cannot tell a new combination from an old one.
std::vector<Observation> observations_of(const Case& test_case, const Verdict& verdict);

}  // namespace tilecheck
