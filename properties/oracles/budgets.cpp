// A performance cliff is a finding. docs/cost-model.md states these budgets.

#include <fmt/format.h>

#include <algorithm>

#include "properties/oracles/oracles.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kConcatInputsPerProgram = 128;
constexpr int64_t kElementsWorthACore = 4096;
constexpr size_t kStepsSearchedForTwin = 64;

struct Budget {
  int64_t programs = 1;
  int64_t temporaries = 0;
  double bytes_read = 0;
  double bytes_written = 0;
  int64_t least_cores = 0;
};

double stored_bytes(const Evidence& evidence, TensorId id) {
  const std::optional<Allocation>& allocation =
      evidence.run.steps[evidence.plan.tensors[id].origin].allocation;
  return allocation ? static_cast<double>(allocation->sizes.num_pages *
                                          allocation->sizes.aligned_page_bytes)
                    : 0;
}

/// How many times over an op may need one of its inputs.
double reuse(const Step& step, size_t operand, const Shape& input, const Shape& output) {
  double uses = static_cast<double>(element_count(output));
  if (step.op == Op::matmul && !input.empty()) {
    // Each value that is loaded serves at least 16 products, where there are as many.
    const int64_t depth = extent_from_end(input, operand == 0 || input.size() == 1 ? 1 : 2);
    const int64_t sharers = input.size() == 1 ? 1 : extent_from_end(output, operand == 0 ? 1 : 2);
    uses *= static_cast<double>(depth) / static_cast<double>(std::clamp<int64_t>(sharers, 1, 16));
  }
  if (step.op == Op::concat) uses = 0;
  if (step.mode == UpsampleMode::bilinear) uses *= 4;
  return std::max(1.0, uses / static_cast<double>(std::max<int64_t>(element_count(input), 1)));
}

Budget budget_of(const Evidence& evidence, size_t index, TensorId result) {
  const Step& step = evidence.test_case.steps[index];
  const Family family = family_of(step.op);
  const Shape& shape = evidence.plan.type(result).shape;
  const int64_t elements = element_count(shape);
  Budget budget{.bytes_written = stored_bytes(evidence, result)};
  const std::vector<TensorId>& inputs = evidence.plan.steps[index].inputs;
  for (size_t operand = 0; operand < inputs.size(); ++operand) {
    const TensorType& type = evidence.plan.type(inputs[operand]);
    // One block-float element costs its whole group.
    const int64_t groups = is_block_float(type.dtype) ? 17 * element_count(type.shape) : 0;
    const bool by_vector =
        step.op == Op::matmul && evidence.plan.type(inputs[1 - operand]).shape.size() == 1;
    budget.bytes_read += 3 * reuse(step, operand, type.shape, shape) * (by_vector ? 16 : 1) *
                         (stored_bytes(evidence, inputs[operand]) + static_cast<double>(groups));
  }
  if (family == Family::softmax || family == Family::layer_norm || family == Family::group_norm) {
    budget.temporaries = 1;
    budget.bytes_read *= 3;
  } else if (std::ssize(inputs) > kConcatInputsPerProgram) {
    budget.temporaries = (std::ssize(inputs) - 1) / kConcatInputsPerProgram + 1;
  }
  if (budget.temporaries > 0) {
    budget.programs += budget.temporaries;
    budget.bytes_read += 16 * static_cast<double>(elements);
    budget.bytes_written += 8 * static_cast<double>(elements);
  }
  // A reshard may run on the cores of its shards, however few.
  if (family != Family::placement) {
    budget.least_cores =
        std::min(elements / kElementsWorthACore, evidence.plan.chip.bank_count(BufferType::l1));
  }
  return budget;
}

/// Whether two steps differ at most in tensor addresses, scalars and queue.
bool needs_same_program(const Evidence& evidence, size_t first, size_t second) {
  const PlannedStep& a = evidence.plan.steps[first];
  const PlannedStep& b = evidence.plan.steps[second];
  const Step& step = evidence.test_case.steps[second];
  const auto same_type = [&](TensorId x, TensorId y) {
    return evidence.plan.type(x) == evidence.plan.type(y);
  };
  if (evidence.test_case.steps[first].op != step.op ||
      !std::ranges::equal(a.inputs, b.inputs, same_type) ||
      !same_type(a.result.value(), b.result.value())) {
    return false;
  }
  Step twin = evidence.test_case.steps[first];
  std::tie(twin.in, twin.out, twin.into, twin.queue, twin.memory, twin.scalar, twin.value,
           twin.epsilon) = std::tie(step.in, step.out, step.into, step.queue, step.memory,
                                    step.scalar, step.value, step.epsilon);
  return twin == step;
}

std::optional<Finding> check_step(const Evidence& evidence, size_t index, TensorId result,
                                  const Counters& used) {
  const auto report = [&](FindingKind kind, const char* detail, std::string message) {
    return Finding{.kind = kind,
                   .op = evidence.op_at(index),
                   .detail = detail,
                   .message = std::move(message),
                   .step = index};
  };
  if (used.host_bytes > 0) {
    return report(
        FindingKind::host_fallback, "",
        fmt::format("the op moved {} bytes of tensor data through the host", used.host_bytes));
  }
  const Budget budget = budget_of(evidence, index, result);
  const int64_t allocations = budget.temporaries + (evidence.test_case.steps[index].into ? 0 : 1);
  for (const auto& [what, spent, allowed] :
       std::initializer_list<std::tuple<const char*, int64_t, double>>{
           {"programs", used.programs, budget.programs},
           {"allocations", used.allocations, allocations},
           {"working_l1_bytes", used.working_l1_bytes, kWorkingMemory},
           {"dram_bytes_read", used.dram_bytes_read, budget.bytes_read},
           {"dram_bytes_written", used.dram_bytes_written, budget.bytes_written}}) {
    if (static_cast<double>(spent) > allowed) {
      return report(FindingKind::over_budget, what,
                    fmt::format("{} is {}, and the op's budget is {:.0f}", what, spent, allowed));
    }
  }
  if (used.programs > 0 && used.cores < budget.least_cores) {
    return report(FindingKind::over_budget, "cores",
                  fmt::format("the op ran on {} core(s), with work for at least {}", used.cores,
                              budget.least_cores));
  }
  for (size_t earlier = index - std::min(index, kStepsSearchedForTwin);
       earlier < index && used.cache_hits < used.programs; ++earlier) {
    if (!needs_same_program(evidence, earlier, index)) continue;
    return report(FindingKind::over_budget, "cache_miss",
                  fmt::format("the op built a new program, though step {}'s would do", earlier));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> check_budgets(const Evidence& evidence) {
  if (evidence.stand_in != nullptr) return std::nullopt;
  for (size_t index = 0; index < evidence.plan.steps.size() && !evidence.cut_off(index); ++index) {
    const std::optional<Counters>& counters = evidence.run.steps[index].counters;
    const std::optional<TensorId> result = evidence.plan.steps[index].result;
    if (!counters || !result || !is_device_op(evidence.test_case.steps[index].op)) continue;
    if (auto finding = check_step(evidence, index, *result, *counters)) return finding;
  }
  return std::nullopt;
}

}  // namespace tilecheck
