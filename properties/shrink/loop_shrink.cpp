#include "properties/shrink/loop_shrink.hpp"

#include <algorithm>
#include <chrono>

#include "case/kernel_file.hpp"
#include "properties/oracles/loop_judge.hpp"
#include "properties/shrink/loop_edits.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// Compared from the front.
using Complexity = std::array<int64_t, 7>;

Complexity complexity_of(const Kernel& kernel) {
  const KernelWorkload work = workload_of(kernel);
  const auto is_unusual = [](const Buffer& buffer) { return buffer.type != Type::float32; };
  return {std::ssize(kernel.statements),
          std::ssize(kernel.loops),
          std::ssize(kernel.transforms),
          work.instances,
          work.accessed_elements + work.stored_elements,
          std::ranges::count_if(kernel.buffers, is_unusual),
          std::ssize(json_members(kernel))};
}

std::optional<Case> simplified(const Case& test_case, const Complexity& before,
                               const KernelEdit& edit) {
  Kernel kernel = *test_case.kernel;
  edit(kernel);
  if (!is_valid(kernel) || complexity_of(kernel) >= before) return std::nullopt;
  Case result = case_of(std::move(kernel), test_case.schedule);
  result.note = test_case.note;
  return result;
}

}  // namespace

std::vector<Case> simpler_kernel_cases(const Case& test_case) {
  const Complexity complexity = complexity_of(*test_case.kernel);
  std::vector<Case> cases;
  for (const KernelEdit& edit : simplifying_edits(*test_case.kernel)) {
    if (auto candidate = simplified(test_case, complexity, edit))
      cases.push_back(std::move(*candidate));
  }
  return cases;
}

Failure shrink_kernel(Failure failure, Attempts& attempts, double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const std::string signature = failure.finding.signature();
  const auto still_fails = [&](Case candidate) {
    const std::optional<Finding>& finding = attempts.run(candidate).finding;
    if (!finding || finding->signature() != signature) return false;
    failure = {std::move(candidate), *finding};
    return true;
  };
  // As for steps: go on from the same place after a success, and end after a round without one.
  for (size_t next = 0;;) {
    const Case current = failure.test_case;
    const Complexity complexity = complexity_of(*current.kernel);
    const std::vector<KernelEdit> edits = simplifying_edits(*current.kernel);
    size_t left = edits.size();
    for (; left > 0; --left, ++next) {
      if (std::chrono::steady_clock::now() > deadline) return failure;
      next %= edits.size();
      auto candidate = simplified(current, complexity, edits[next]);
      if (candidate && still_fails(std::move(*candidate))) break;
    }
    if (left == 0) return failure;
  }
}

}  // namespace tilecheck
