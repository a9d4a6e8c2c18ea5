// A performance cliff is a finding. docs/cost-model.md states these budgets.

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "case/rules.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kConcatInputsPerProgram = 128;
constexpr int64_t kTopPerSweep = 512;
constexpr int64_t kElementsWorthACore = 4096;
constexpr size_t kStepsSearchedForTwin = 64;

struct Budget {
  int64_t programs = 0;
  int64_t temporaries = 0;
  double bytes_read = 0;
  double bytes_written = 0;
  int64_t least_cores = 0;
};

double stored_bytes(const Evidence& evidence, TensorId id) {
  const std::optional<Allocation>& allocation = evidence.run.tensors[id].allocation;
  return allocation ? static_cast<double>(allocation->sizes.num_pages *
                                          allocation->sizes.aligned_page_bytes)
                    : 0;
}

/// How many times over an op may need one of its inputs.
double reuse(const Step& step, InputTypes inputs, size_t operand, const Shape& output) {
  const Shape& input = inputs[operand]->shape;
  double uses = static_cast<double>(element_count(output));
  if (step.op == Op::matmul && operand < 2) {
    // Each value that is loaded serves at least 16 products, where there are as many.
    const bool by_vector = inputs[1 - operand]->shape.size() == 1;
    const int64_t sharers =
        by_vector || input.size() == 1 ? 1 : extent_from_end(output, operand + 1);
    uses *= static_cast<double>(inner_extent(step, inputs[0]->shape)) /
            static_cast<double>(std::clamp<int64_t>(sharers, 1, 16));
  }
  if (step.op == Op::concat) uses = 0;
  if (step.op == Op::upsample && step.gives("mode")) uses *= 4;
  const double sweeps =
      step.gives("k") ? static_cast<double>(ceil_div(step.integer("k"), kTopPerSweep)) : 1;
  return std::max(sweeps, uses / static_cast<double>(std::max<int64_t>(element_count(input), 1)));
}

void add_budget_of_result(const Evidence& evidence, size_t index, TensorId result, Budget& budget) {
  const Step& step = evidence.test_case.steps[index];
  const OpSignature& signature = signature_of(step.op);
  const Shape& shape = evidence.plan.type(result).shape;
  const auto elements = static_cast<double>(element_count(shape));
  const std::vector<TensorId>& ids = evidence.plan.steps[index].inputs;
  const std::vector<const TensorType*> inputs = evidence.plan.types(ids);
  // An op with temporaries goes over its inputs up to three times.
  const double passes = signature.temporaries > 0 ? 3 : 1;
  for (size_t operand = 0; operand < inputs.size(); ++operand) {
    // One block-float element costs its whole group.
    const int64_t groups =
        is_block_float(inputs[operand]->dtype) ? 17 * element_count(inputs[operand]->shape) : 0;
    budget.bytes_read += 3 * passes * reuse(step, inputs, operand, shape) *
                         (stored_bytes(evidence, ids[operand]) + static_cast<double>(groups));
  }
  const int64_t batches = ceil_div(std::ssize(inputs), kConcatInputsPerProgram);
  const int64_t temporaries = batches > 1 ? batches : signature.temporaries;
  budget.temporaries += temporaries;
  budget.programs += 1 + temporaries;
  budget.bytes_read += temporaries > 0 ? 16 * elements : 0;
  budget.bytes_written += stored_bytes(evidence, result) + (temporaries > 0 ? 8 * elements : 0);
  // A reshard may run on the cores of its shards, however few.
  if (signature.only_places()) return;
  budget.least_cores =
      std::max(budget.least_cores, std::min(element_count(shape) / kElementsWorthACore,
                                            evidence.plan.chip.bank_count(BufferType::l1)));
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
      !std::ranges::equal(a.results, b.results, same_type)) {
    return false;
  }
  const Step& twin = evidence.test_case.steps[first];
  return twin.shape == step.shape && twin.dtype == step.dtype && twin.tile == step.tile &&
         std::ranges::all_of(signature_of(step.op).attributes, [&](const Attribute& attribute) {
           return attribute.is_runtime()
                      ? !attribute.optional || attribute.fallback != AttributeValue{} ||
                            twin.gives(attribute.key) == step.gives(attribute.key)
                      : twin.get(attribute.key) == step.get(attribute.key);
         });
}

std::optional<Finding> check_step(const Evidence& evidence, size_t index, const Counters& used) {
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
  const auto results = evidence.plan.steps[index].results;
  Budget budget;
  for (const TensorId result : results) add_budget_of_result(evidence, index, result, budget);
  const int64_t allocations =
      budget.temporaries + (evidence.test_case.steps[index].into ? 0 : std::ssize(results));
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
  if (evidence.own_op != nullptr) return std::nullopt;
  for (size_t index = 0; index < evidence.plan.steps.size() && !evidence.cut_off(index); ++index) {
    const std::optional<Counters>& counters = evidence.run.steps[index].counters;

    if (!counters || !is_device_op(evidence.test_case.steps[index].op)) continue;
    if (auto finding = check_step(evidence, index, *counters)) return finding;
  }
  return std::nullopt;
}

}  // namespace tilecheck
