#pragma once

#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "case/step.hpp"
#include "core/error.hpp"

namespace tilecheck {

/// A tensor's number: its position in `Plan::tensors`.
using TensorId = size_t;

struct PlannedTensor {
  std::string name;
  TensorType type;
  /// The step whose "out" it is.
  size_t origin;
  /// Made by `read`.
  bool on_host;
  /// No later step can use it: a declared op made it, or wrote over it.
  bool is_spent = false;
};

struct PlannedStep {
  std::vector<TensorId> inputs{};
  std::ranges::iota_view<TensorId, TensorId> results{};
  /// The inputs that a declared op works on in place.
  std::vector<TensorId> overwritten{};
  /// Between `begin_trace` and `end_trace`: recorded here, and run by `execute_trace`.
  bool captured = false;
  /// For `execute_trace`, the steps [trace_begin, trace_end) that it runs.
  size_t trace_begin = 0;
  size_t trace_end = 0;
};

/// What validation learns of a case: names resolved, and every tensor's type.
struct Plan {
  Chip chip;
  std::vector<PlannedTensor> tensors{};
  std::vector<PlannedStep> steps{};

  const TensorType& type(TensorId id) const { return tensors[id].type; }
  std::vector<const TensorType*> types(const std::vector<TensorId>& ids) const;
};

/// An invalid step, by position, so that a reader can add the line.
struct InvalidStep : InvalidInput {
  InvalidStep(size_t index, const std::string& place, const std::string& cause)
      : InvalidInput(place, cause), step(index) {}
  size_t step;
};

/// Validates step by step, for those who build a case as they go.
class Planner {
 public:
  explicit Planner(const DeviceConfig& device);

  /// Throws InvalidStep, and is then unchanged.
  void add(const Step& step);
  /// Throws InvalidStep if a trace is still open.
  Plan finish() &&;

  const Plan& plan() const { return plan_; }
  /// Null for an unknown name. Valid until the next `add`.
  const TensorType* find(const std::string& name) const;
  /// That for each of the inputs of a step.
  std::vector<const TensorType*> input_types(const Step& step) const;

 private:
  TensorId resolve(const char* key, const std::string& name) const;
  void check_names_are_new(const Step& step, size_t results) const;
  void plan_target(const Step& step, PlannedStep& planned) const;
  void plan_results(const Step& step, PlannedStep& planned);
  void plan_trace(const Step& step, PlannedStep& planned);

  Plan plan_;
  std::map<std::string, TensorId> ids_;
  std::map<std::string, std::pair<size_t, size_t>> traces_;
  std::optional<std::string> open_trace_;
};

/// Throws InvalidInput. Misuse of lifetimes and queues is valid here: it is a finding.
Plan validate(const OpCase& test_case);

/// Calls `run(at, step)` for everything in the order that it runs. `at` is the position of the
/// step itself, or of the `execute_trace` that runs a captured one.
template <class Function>
void for_each_execution(const Plan& plan, const Function& run) {
  for (size_t at = 0; at < plan.steps.size(); ++at) {
    const PlannedStep& planned = plan.steps[at];
    if (!planned.captured) run(at, at);
    for (size_t step = planned.trace_begin; step < planned.trace_end; ++step) run(at, step);
  }
}

/// How much a run has to do.
struct Workload {
  int64_t steps = 0;
  int64_t elements = 0;
  /// Elements with their tile and shard padding.
  int64_t stored_elements = 0;
  /// Multiplications of matmuls.
  int64_t products = 0;
};
Workload workload_of(const OpCase& test_case, const Plan& plan);

}  // namespace tilecheck
