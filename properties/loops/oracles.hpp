#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "neuron/kernel/kernel.hpp"
#include "neuron/kernel/run.hpp"
#include "properties/engine/judge.hpp"
#include "ref/loops/accesses.hpp"
#include "ref/loops/interpreter.hpp"

namespace tilecheck {

struct TracedCall;

/// All that is known of a loop kernel once it is judged.
struct KernelReport {
  std::vector<Finding> findings;
  std::vector<Finding> warnings;
  /// The backend's run under the case's own schedule, if it got that far.
  std::shared_ptr<const loops::KernelRun> run;
  /// With that one.
  int64_t runs = 0;
  /// For a call of a user's NKI kernel that could be traced.
  std::shared_ptr<const TracedCall> traced;
};

/// If `options` asks for any second run, the kernel is run again
/// under other seeds and with its affine loops shuffled.
Verdict judge_kernel(const loops::LoopCase& test_case, Backend& backend,
                     const JudgeOptions& options);

/// Whether the kernel is at fault, and not what ran it.
bool blames_the_kernel(const Finding& finding);

/// How much a run has to do. Every figure saturates.
struct KernelWorkload {
  int64_t instances = 0;
  int64_t largest_operand = 0;
  /// Of one trip through each buffer's scope, and of all trips.
  int64_t stored_elements = 0;
  int64_t declared_elements = 0;
  int64_t accessed_elements = 0;
  int64_t products = 0;
  /// It has none of what only traced kernels have: gathers, views as another dtype, several cores
  /// and so on.
  bool is_plain = true;

  bool suits_brute_force() const;
};
KernelWorkload workload_of(const loops::LoopKernel& kernel);

/// Follows the reference's run, for faults that show only in the values.
class ValueWatcher : public ref::Watcher {
 public:
  /// Once the run has given these values.
  virtual void conclude(const ref::KernelValues& /*expected*/) {}

  std::vector<Finding> findings;
  std::vector<Finding> warnings;
};
/// Accesses to HBM that nothing orders between two cores.
std::unique_ptr<ValueWatcher> watch_cores(const loops::LoopKernel& kernel);
/// Arguments outside the range of an activation function.
std::unique_ptr<ValueWatcher> watch_ranges(const loops::LoopKernel& kernel);

/// The statements that an element of an argument comes from: its last write, and then all that
/// feed that one, the latest first.
std::vector<loops::Id> origin_of(const loops::LoopKernel& kernel,
                                 const loops::Dependences& dependences, loops::Id buffer,
                                 int64_t element);

/// Reports the outputs that are unwritten, or that unwritten memory reaches.
void check_definedness(const loops::LoopKernel& kernel, const ref::KernelValues& expected,
                       KernelReport& report);

/// Bit for bit, with NaNs as one. If the schedule reorders accumulations, the reference follows its
/// order, so no tolerance is needed; `check_schedule` has made sure that it reorders nothing else.
std::optional<Finding> check_values(const loops::LoopKernel& kernel,
                                    const ref::KernelValues& expected, const loops::KernelRun& run);

/// "y[0, 1] is 3 in place of 2", for the first element that differs.
std::optional<std::string> first_difference(const loops::LoopKernel& kernel,
                                            const ref::KernelValues& expected,
                                            const ref::KernelValues& actual);

/// Holds the backend's analysis, schedule and semaphores to brute force.

/// The dependences and the on-chip demand.
std::optional<Finding> check_analysis(const loops::LoopKernel& kernel,
                                      const ref::Accesses& accesses, const loops::KernelRun& run);

/// Every instance is issued once. Given the accesses, also: no dependence is reversed, and none is
/// made up to reject a transform.
std::optional<Finding> check_schedule(const loops::LoopKernel& kernel,
                                      const std::optional<ref::Accesses>& accesses,
                                      const loops::KernelRun& run);

/// The lowering is not serial: work goes to its own engine, and waits only for an instruction that
/// touches the same bytes.
std::optional<Finding> check_waits(const loops::LoopKernel& kernel, const ref::Accesses& accesses,
                                   const loops::KernelRun& run);

std::vector<loops::Instance> issue_order(const loops::KernelRun& run);

/// The kernel with its buffers where the schedule declares them, if it has moved any.
std::optional<loops::LoopKernel> redeclared(const loops::LoopKernel& kernel,
                                            const loops::KernelRun& run);

/// What the dependences mean for the kernel's author.

/// Whether a carried dependence is more than an accumulation, and so keeps its loop from being
/// affine.
bool binds_iterations(const loops::LoopKernel& kernel, const loops::Dependence& dependence);

/// One finding for each loop that promises independent iterations and carries a dependence.
std::vector<Finding> broken_promises(const loops::LoopKernel& kernel,
                                     const loops::Dependences& dependences,
                                     const ref::KernelValues& expected);

/// The warnings: needlessly hoisted buffers, needlessly sequential loops, and spills.
std::vector<Finding> advice(const loops::LoopKernel& kernel, const loops::KernelRun& run);

}  // namespace tilecheck
