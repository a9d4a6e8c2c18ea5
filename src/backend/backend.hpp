#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/capabilities.hpp"
#include "case/accounts.hpp"
#include "case/case.hpp"
#include "case/kernel_lines.hpp"
#include "case/validate.hpp"
#include "core/finding.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {

namespace loops {
struct LoopKernel;
struct KernelRequest;
struct KernelRun;
}  // namespace loops

class NkiTracer;

/// A new tensor as the backend accounts for it.
struct Allocation {
  TensorSizes sizes;
  int64_t address = 0;
  /// What the allocator really took from each bank.
  int64_t reserved = 0;
  /// Where an element lives, by its row-major position.
  std::function<ElementPlace(int64_t)> place_of;
};

/// What a backend says of a new tensor.
struct TensorReport {
  std::optional<Allocation> allocation;
  /// Such sizes as an external backend can tell, by their names in the protocol.
  std::map<std::string, Ints> claimed_sizes;
  /// How it says that the tensor is stored. A library chooses that where the case does not.
  std::optional<Layout> claimed_layout;
  std::optional<MemoryConfig> claimed_memory;
};

struct StepReport {
  std::optional<Counters> counters;
  double compile_seconds = 0;
  /// Of real kernels, where the backend has news of them.
  KernelCoverage kernel_lines;
  /// Numbers for the pieces of its code that a backend says it ran.
  std::vector<uint32_t> coverage;
};

/// A valid case that the backend declines.
struct Refusal {
  std::optional<size_t> step;
  std::string reason;
  /// The fault lies with the set-up or a simulator beneath, and says nothing of the library.
  bool setup_error = false;
};

/// One result of an (at, step) of `for_each_execution`.
struct Execution {
  size_t at;
  size_t step;
  /// Among the step's results.
  size_t result = 0;
  auto operator<=>(const Execution&) const = default;
};

/// All that a backend saw of one case. It judges nothing.
struct Run {
  explicit Run(const Plan& plan = {}) : steps(plan.steps.size()), tensors(plan.tensors.size()) {}

  std::vector<StepReport> steps;
  std::vector<TensorReport> tensors;
  /// Each result as its step left it. Looking must not add synchronisation, so a backend leaves
  /// out what it could not see in passing.
  std::map<Execution, SharedTensor> snapshots;
  /// Why the backend does not know the values of some of those.
  std::map<Execution, std::string> unknown;
  /// Every live tensor and host copy, read again after the last step.
  std::map<TensorId, SharedTensor> final_values;
  /// Bytes per bank still allocated after every tensor was freed.
  int64_t leaked_bytes = 0;
  /// Either ends the run early.
  std::optional<Finding> fault;
  std::optional<Refusal> refusal;
};

struct RunOptions {
  bool program_cache = true;
  /// No values are wanted, only a forecast of each step's `coverage` and `compile_seconds`.
  bool is_preview = false;
};

/// What a backend's process has run, oldest first.
using History = std::vector<Case>;

/// The thing under test. One object serves one thread.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The case is of ops, is within the capabilities, and uses lifetimes and queues rightly. Throws
  /// HarnessError if the backend cannot run at all.
  virtual Run run(const Case& test_case, RunOptions options) = 0;

  /// The kernel is valid, within the limits of a run, and keeps in bounds. Null if the backend runs
  /// no loop kernels.
  virtual std::shared_ptr<loops::KernelRun> run_kernel(const loops::LoopKernel& /*kernel*/,
                                                       const loops::KernelRequest& /*request*/) {
    return nullptr;
  }

  virtual const Capabilities& capabilities() const {
    static const Capabilities everything;
    return everything;
  }

  /// Makes the next run start from nothing.
  virtual void start_afresh() {}
  /// The cases that came before the last run in its process, or the latest of them.
  virtual History history() const { return {}; }

  /// Turns calls of users' NKI kernels into loop kernels. Without it, only stored traces are run.
  std::shared_ptr<NkiTracer> nki_tracer;
};

using BackendFactory = std::function<std::unique_ptr<Backend>()>;

}  // namespace tilecheck
