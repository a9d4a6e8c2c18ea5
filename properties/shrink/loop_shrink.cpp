#include "properties/shrink/loop_shrink.hpp"

#include <algorithm>

#include "case/kernel_file.hpp"
#include "properties/oracles/loop_workload.hpp"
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

Simplifications kernel_simplifications(const Case& test_case) {
  std::vector<KernelEdit> edits = simplifying_edits(*test_case.kernel);
  return {edits.size(),
          [test_case, before = complexity_of(*test_case.kernel), edits = std::move(edits)](
              size_t index) { return simplified(test_case, before, edits[index]); }};
}

}  // namespace tilecheck
