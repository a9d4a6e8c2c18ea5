#include "properties/shrink/shrink.hpp"

#include <chrono>
#include <cstdlib>

#include "case/case_file.hpp"
#include "case/workload.hpp"
#include "properties/generate/repair.hpp"
#include "properties/shrink/edits.hpp"
#include "properties/shrink/loop_shrink.hpp"

namespace tilecheck {
namespace {

/// Compared from the front.
using Complexity = std::array<double, 7>;

double weight_of(const MemoryConfig& memory) {
  double weight = memory.buffer_type == BufferType::l1 ? 2 : 1;
  if (!memory.sharded()) return weight;
  weight += 10 + (memory.memory_layout == MemoryLayout::block_sharded ? 2 : 0) +
            (memory.orientation == Orientation::col_major ? 2 : 0);
  for (const CoreRange& range : memory.grid)
    weight += static_cast<double>(2 + range.x1 + range.y1 + range.x0 + range.y0) / 64;
  return weight + static_cast<double>(memory.shard_shape.height + memory.shard_shape.width) / 64;
}

/// How far a step's attributes are from the plainest.
double weight_of(const Step& step) {
  static const Step defaults;
  double weight = step.memory ? weight_of(*step.memory) : 0;
  const auto add = [&](int64_t number) { weight += std::abs(static_cast<double>(number)) / 64; };
  for (const Ints* list :
       {&step.shape, &step.begins, &step.ends, &step.step, &step.repeat_counts}) {
    for (const int64_t number : *list) add(number);
    weight += static_cast<double>(list->size());
  }
  for (const Padding& padding : step.padding) add(padding.before + padding.after);
  for (const int64_t number :
       {step.repeats, step.num_groups, step.scale.height, step.scale.width, step.data.period})
    add(number);
  for (const bool unusual :
       {step.into, step.queue != 0, step.layout == Layout::tile, step.tile.has_value(),
        step.keepdim, step.data.fill != Fill::iota,
        step.data != defaults.data && step.data.fill != Fill::iota, step.value != defaults.value,
        step.value != Scalar::of_integer(1) && step.value != defaults.value,
        step.scalar && *step.scalar != Scalar::of_integer(2), step.input_a_activation.has_value(),
        step.mode != defaults.mode, step.epsilon != defaults.epsilon,
        step.dtype && step.op != Op::input}) {
    weight += unusual ? 1 : 0;
  }
  return weight + static_cast<double>(step.dtype.value_or(DType::bfloat16)) +
         static_cast<double>(step.activations.size() + step.in.size());
}

Complexity complexity_of(const Case& test_case) {
  const DeviceConfig& device = test_case.device;
  double overrides = 0;
  for (const bool unusual :
       {device.arch != Arch{}, device.release != Release{}, device.grid.has_value(),
        device.l1_bytes.has_value(), device.dram_banks.has_value(), device.l1_alignment.has_value(),
        device.dram_alignment.has_value(), test_case.schedule != 0}) {
    overrides += unusual ? 1 : 0;
  }
  double weight = 0;
  for (const Step& step : test_case.steps) weight += weight_of(step);
  double earlier = 0;
  for (const Case& past : test_case.history) {
    for (const double part : complexity_of(past)) earlier += part;
  }
  return {static_cast<double>(test_case.history.size()),
          static_cast<double>(op_count(test_case)),
          static_cast<double>(test_case.steps.size()),
          static_cast<double>(workload_of(test_case, validate(test_case)).elements),
          overrides,
          weight,
          earlier};
}

std::optional<Case> simplified(Case test_case, const Complexity& before, const Edit& edit) {
  edit(test_case);
  if (repair(test_case) && std::ranges::all_of(test_case.history, repair) &&
      complexity_of(test_case) < before)
    return test_case;
  return std::nullopt;
}

Simplifications simplifications_of(const Case& test_case) {
  if (test_case.kernel) return kernel_simplifications(test_case);
  std::vector<Edit> edits = simplifying_edits(test_case);
  return {edits.size(), [test_case, before = complexity_of(test_case), edits = std::move(edits)](
                            size_t index) { return simplified(test_case, before, edits[index]); }};
}

/// One search for a smaller failure.
class Shrinker {
 public:
  Shrinker(Failure failure, Attempts& attempts, double seconds)
      : failure_(std::move(failure)),
        attempts_(attempts),
        deadline_(std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds)) {}

  Failure shrink() && {
    try_the_blamed_step_alone();
    if (attempts_.capabilities().compiles) descend(true);
    descend(false);
    return std::move(failure_);
  }

 private:
  bool is_late() const { return std::chrono::steady_clock::now() > deadline_; }

  bool still_fails(Case candidate) {
    // A backend with one chip ignores the case's, which should go on saying where it failed.
    if (attempts_.capabilities().device && candidate.device != failure_.test_case.device)
      return false;
    const std::optional<Finding>& finding = attempts_.run(candidate, failure_.test_case).finding;
    if (!finding || finding->signature() != failure_.finding.signature()) return false;
    failure_ = {std::move(candidate), *finding};
    return true;
  }

  /// Most bugs need no more, and on a slow backend this one attempt saves many.
  void try_the_blamed_step_alone() {
    if (!failure_.finding.step || is_late()) return;
    std::optional<Case> alone = isolated_call(failure_.test_case, *failure_.finding.step);
    if (alone && complexity_of(*alone) < complexity_of(failure_.test_case))
      still_fails(std::move(*alone));
  }

  /// After a success it goes on from the same place in the new list: what failed before that mostly
  /// would again. A whole round without success ends it.
  void descend(bool without_compiling) {
    for (size_t next = 0;;) {
      const Simplifications edits = simplifications_of(failure_.test_case);
      size_t left = edits.count;
      for (; left > 0; --left, ++next) {
        if (is_late()) return;
        next %= edits.count;
        std::optional<Case> candidate = edits.make(next);
        if (!candidate ||
            (without_compiling && attempts_.is_costly(*candidate, failure_.test_case)))
          continue;
        if (still_fails(std::move(*candidate))) break;
      }
      if (left == 0) return;
    }
  }

  Failure failure_;
  Attempts& attempts_;
  std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>> deadline_;
};

}  // namespace

std::optional<Case> isolated_call(const Case& whole, size_t index) {
  if (!is_device_op(whole.steps[index].op)) return std::nullopt;
  const Plan plan = validate(whole);
  Case alone{.device = whole.device,
             .history = whole.history,
             .repeat = whole.repeat,
             .custom_op = whole.custom_op};
  for (const TensorId id : plan.steps[index].inputs) {
    const PlannedTensor& tensor = plan.tensors[id];
    if (std::ranges::count(alone.steps, tensor.name, &Step::out) == 0)
      alone.steps.push_back(input_step(tensor.name, tensor.type, whole.steps[tensor.origin].data));
  }
  alone.steps.emplace_back(whole.steps[index]).queue = 0;
  return repair(alone) ? std::optional(std::move(alone)) : std::nullopt;
}

const Attempts::Outcome& Attempts::run(const Case& test_case, const Case& source) {
  const size_t key = std::hash<std::string>{}(to_json(test_case));
  if (const auto known = outcomes_.find(key); known != outcomes_.end()) return known->second;
  if (afresh_) backend_.start_afresh();
  Verdict verdict = judge(test_case, validate(test_case), backend_);
  if (capabilities().compiles) costs_.learn(source, test_case, verdict);
  return outcomes_[key] = {std::move(verdict.finding), verdict.refusal.has_value()};
}

bool Attempts::is_costly(const Case& test_case, const Case& source) const {
  return costs_.chance_of_compiling(source, test_case) > 0.4;
}

std::vector<Case> simpler_cases(const Case& test_case) {
  const Simplifications edits = simplifications_of(test_case);
  std::vector<Case> cases;
  for (size_t index = 0; index < edits.count; ++index) {
    if (auto candidate = edits.make(index)) cases.push_back(std::move(*candidate));
  }
  return cases;
}

Failure shrink(Failure failure, Backend& backend, double seconds) {
  CompileCosts costs;
  Attempts attempts(backend, costs);
  return shrink(std::move(failure), attempts, seconds);
}

Failure shrink(Failure failure, Attempts& attempts, double seconds) {
  return Shrinker(std::move(failure), attempts, seconds).shrink();
}

}  // namespace tilecheck
