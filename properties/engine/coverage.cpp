#include "properties/engine/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "case/declaration.hpp"
#include "case/rules.hpp"

namespace tilecheck {

namespace {

constexpr size_t kShardings = kMemoryLayoutNames.size();

TensorType type_placed(size_t placement) {
  return {.layout = static_cast<Layout>(placement / kShardings / 2),
          .memory = {static_cast<BufferType>(placement / kShardings % 2),
                     static_cast<MemoryLayout>(placement % kShardings)}};
}

}  // namespace

size_t Coverage::placement_of(const TensorType& type) {
  return (static_cast<size_t>(type.layout) * 2 + static_cast<size_t>(type.memory.buffer_type)) *
             kShardings +
         static_cast<size_t>(type.memory.memory_layout);
}

std::string Coverage::placement_name(size_t placement) {
  const TensorType type = type_placed(placement);
  return fmt::format("{} {} {}", name_of(type.layout), name_of(type.memory.buffer_type),
                     name_of(type.memory.memory_layout));
}

bool Coverage::is_possible(Op op, size_t placement, const Capabilities& backend) {
  TensorType type = type_placed(placement);
  if (!backend.layouts.has(type.layout) || !backend.buffer_types.has(type.memory.buffer_type) ||
      !backend.memory_layouts.has(type.memory.memory_layout))
    return false;
  if (const Declaration* declaration = declaration_of(op);
      declaration != nullptr && is_loaded(op)) {
    const DeclaredInput& first = declaration->inputs[0];
    type.dtype = first.dtypes[0];
    return !misfit(*declaration, first, type);
  }
  const bool sharded = type.memory.sharded();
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
