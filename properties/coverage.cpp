#include "properties/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "case/type_rules.hpp"

namespace tilecheck {
namespace {

bool spans_cores(const PlannedTensor& tensor) {
  const Size2 whole = shardable_size(tensor.type);
  const Size2 shard = tensor.type.memory.shard_shape;
  return tensor.type.memory.sharded() && whole.height * whole.width > 0 &&
         (shard.height < whole.height || shard.width < whole.width);
}

bool pads_pages(const StepReport& step) {
  return step.allocation && step.allocation->sizes.num_pages > 0 &&
         step.allocation->sizes.aligned_page_bytes > step.allocation->sizes.page_bytes;
}

}  // namespace

size_t Coverage::placement_of(const TensorType& type) {
  return static_cast<size_t>(type.layout) * 8 + static_cast<size_t>(type.memory.buffer_type) * 4 +
         static_cast<size_t>(type.memory.memory_layout);
}

std::string Coverage::placement_name(size_t placement) {
  return fmt::format("{} {} {}", kLayoutNames.at(placement / 8),
                     kBufferTypeNames.at(placement / 4 % 2), kMemoryLayoutNames.at(placement % 4));
}

bool Coverage::is_possible(Op op, size_t placement, const Capabilities& backend) {
  if (!backend.layouts.has(static_cast<Layout>(placement / 8)) ||
      !backend.buffer_types.has(static_cast<BufferType>(placement / 4 % 2)) ||
      !backend.memory_layouts.has(static_cast<MemoryLayout>(placement % 4)))
    return false;
  if (family_of(op) != Family::placement || op == Op::to_memory_config) return true;
  return (placement % 4 == 0) == (op == Op::interleaved_to_sharded);
}

void Coverage::add(const Case& test_case, const Plan& plan, const Verdict& verdict) {
  if (test_case.kernel) return kernels.add(*test_case.kernel, verdict);
  ++cases;
  ++archs.at(static_cast<size_t>(test_case.device.arch));
  sharded_over_cores += std::ranges::any_of(plan.tensors, spans_cores) ? 1 : 0;
  padded_pages += std::ranges::any_of(verdict.steps, pads_pages) ? 1 : 0;
  traced += std::ranges::count(test_case.steps, Op::execute_trace, &Step::op) > 0 ? 1 : 0;
  two_queues += std::ranges::count(test_case.steps, 1, &Step::queue) > 0 ? 1 : 0;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = test_case.steps[index];
    if (const std::optional<Counters>& counters = verdict.steps[index].counters) {
      programs += counters->programs;
      cache_hits += counters->cache_hits;
    }
    if (step.op == Op::input) {
      input_elements += element_count(step.shape);
      ++dtypes.at(static_cast<size_t>(step.dtype.value_or(DType::bfloat16)));
    } else if (is_device_op(step.op)) {
      ++ops;
      ++calls.at(static_cast<size_t>(step.op))
            .at(placement_of(plan.type(plan.steps[index].inputs[0])));
    }
  }
}

void Coverage::add(const Coverage& other) {
  const auto add_each = [](auto& sums, const auto& more) {
    std::ranges::transform(sums, more, sums.begin(), std::plus{});
  };
  for (const auto& count : kCoverageCounts) this->*count.member += other.*count.member;
  for (size_t op = 0; op < calls.size(); ++op) add_each(calls[op], other.calls[op]);
  add_each(dtypes, other.dtypes);
  add_each(archs, other.archs);
  kernels.add(other.kernels);
}

}  // namespace tilecheck
