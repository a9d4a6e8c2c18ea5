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
using Complexity = std::array<double, 5>;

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
  for (const int64_t number : {step.repeats, step.num_groups, step.scale.height, step.scale.width})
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
       {device.arch != Arch{}, device.grid.has_value(), device.l1_bytes.has_value(),
        device.dram_banks.has_value(), device.l1_alignment.has_value(),
        device.dram_alignment.has_value(), test_case.schedule != 0}) {
    overrides += unusual ? 1 : 0;
  }
  double weight = 0;
  for (const Step& step : test_case.steps) weight += weight_of(step);
  return {static_cast<double>(op_count(test_case)), static_cast<double>(test_case.steps.size()),
          static_cast<double>(workload_of(test_case, validate(test_case)).elements), overrides,
          weight};
}

std::optional<Case> simplified(Case test_case, const Complexity& before, const Edit& edit) {
  edit(test_case);
  if (repair(test_case) && complexity_of(test_case) < before) return test_case;
  return std::nullopt;
}

Simplifications simplifications_of(const Case& test_case) {
  if (test_case.kernel) return kernel_simplifications(test_case);
  std::vector<Edit> edits = simplifying_edits(test_case);
  return {edits.size(), [test_case, before = complexity_of(test_case), edits = std::move(edits)](
                            size_t index) { return simplified(test_case, before, edits[index]); }};
}

}  // namespace

std::optional<Case> isolated(const Failure& failure) {
  const Case& whole = failure.test_case;
  const size_t index = failure.finding.step.value_or(0);
  if (!failure.finding.step || !is_device_op(whole.steps[index].op)) return std::nullopt;
  const Plan plan = validate(whole);
  Case alone{.device = whole.device};
  for (const TensorId id : plan.steps[index].inputs) {
    const PlannedTensor& tensor = plan.tensors[id];
    if (std::ranges::count(alone.steps, tensor.name, &Step::out) == 0)
      alone.steps.push_back(input_step(tensor.name, tensor.type, whole.steps[tensor.origin].data));
  }
  alone.steps.emplace_back(whole.steps[index]).queue = 0;
  if (!repair(alone) || complexity_of(alone) >= complexity_of(whole)) return std::nullopt;
  return alone;
}

const Attempts::Outcome& Attempts::run(const Case& test_case) {
  const size_t key = std::hash<std::string>{}(to_json(test_case));
  if (const auto known = outcomes_.find(key); known != outcomes_.end()) return known->second;
  Verdict verdict = judge(test_case, validate(test_case), backend_);
  return outcomes_[key] = {std::move(verdict.finding), verdict.refusal.has_value()};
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
  Attempts attempts(backend);
  return shrink(std::move(failure), attempts, seconds);
}

Failure shrink(Failure failure, Attempts& attempts, double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const std::string signature = failure.finding.signature();
  const auto still_fails = [&](Case candidate) {
    const std::optional<Finding>& finding = attempts.run(candidate).finding;
    if (!finding || finding->signature() != signature) return false;
    failure = {std::move(candidate), *finding};
    return true;
  };
  if (auto alone = isolated(failure); alone && seconds > 0) still_fails(std::move(*alone));
  // After a success, go on from the same place in the new list: what failed before it mostly
  // would again. A whole round without success ends the search.
  for (size_t next = 0;;) {
    const Simplifications edits = simplifications_of(failure.test_case);
    size_t left = edits.count;
    for (; left > 0; --left, ++next) {
      if (std::chrono::steady_clock::now() > deadline) return failure;
      next %= edits.count;
      auto candidate = edits.make(next);
      if (candidate && still_fails(std::move(*candidate))) break;
    }
    if (left == 0) return failure;
  }
}

}  // namespace tilecheck
