#include "properties/engine/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "case/declaration.hpp"
#include "case/rules.hpp"

namespace tilecheck {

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
  if (const Declaration* declaration = declaration_of(op);
      declaration != nullptr && is_loaded(op)) {
    const DeclaredInput& first = declaration->inputs[0];
    return !misfit(*declaration, first,
                   {.dtype = first.dtypes[0],
                    .layout = static_cast<Layout>(placement / 8),
                    .memory = {static_cast<BufferType>(placement / 4 % 2),
                               static_cast<MemoryLayout>(placement % 4)}});
  }
  const bool sharded = placement % 4 != 0;
  return signature_of(op).from_sharded.value_or(sharded) == sharded;
}

void LoopCoverage::add(const LoopCoverage& other) {
  for (const auto& count : kLoopCoverageCounts) this->*count.member += other.*count.member;
  for (const auto& [name, count] : other.accepted) accepted[name] += count;
  for (const auto& [name, count] : other.rejected) rejected[name] += count;
}

void Coverage::add(const Coverage& other) {
  const auto add_each = [](auto& sums, const auto& more) {
    std::ranges::transform(sums, more, sums.begin(), std::plus{});
  };
  for (const auto& count : kCoverageCounts) this->*count.member += other.*count.member;
  for (const auto& [op, counts] : other.calls) add_each(calls[op], counts);
  for (const auto& [op, count] : other.judged) judged[op] += count;
  add_each(dtypes, other.dtypes);
  add_each(archs, other.archs);
  kernels.add(other.kernels);
  edges.insert(other.edges.begin(), other.edges.end());
  add_kernel_coverage(kernel_lines, other.kernel_lines);
}

}  // namespace tilecheck
