#include <algorithm>

#include "properties/loops/oracles.hpp"

namespace tilecheck {

namespace {

bool is_plain(const loops::Statement& statement, const loops::LoopKernel& kernel) {
  const auto is_plain_access = [&](const loops::Access* access) {
    const loops::Buffer& buffer = kernel.buffers[access->buffer];
    return !access->type && !buffer.is_scratch && buffer.core == 0;
  };
  return !is_indirect(statement.op) && !statement.continues && statement.core == 0 &&
         !statement.is_activation && kernel.remarks.empty() && is_plain_access(&statement.dst) &&
         std::ranges::all_of(statement.reads(), is_plain_access);
}

}  // namespace

bool KernelWorkload::suits_brute_force() const {
  return is_plain && instances <= 4096 && accessed_elements <= 1 << 20 &&
         declared_elements <= 1 << 20;
}

KernelWorkload workload_of(const loops::LoopKernel& kernel) {
  KernelWorkload work;
  const auto add = [](int64_t& total, int64_t count, int64_t times) {
    total = saturating_add(total, saturating_multiply(count, times));
  };
  for (loops::Id id = 0; id < std::ssize(kernel.loops); ++id)
    add(work.instances, 1, kernel.trips(id));
  for (const loops::Buffer& buffer : kernel.buffers) {
    add(work.stored_elements, element_count(buffer.shape), 1);
    add(work.declared_elements, element_count(buffer.shape), kernel.trips(buffer.scope));
  }
  for (const loops::Statement& statement : kernel.statements) {
    const int64_t trips = kernel.trips(statement.loop);
    const std::span<const int64_t> grid = statement.grid;
    Ints operands(1 + statement.reads().size(), element_count(grid));
    if (statement.op == loops::Opcode::matmul) {
      const loops::Id moving = statement.first_moving_lane();
      operands = {element_count(grid.subspan(1)), element_count(grid.first(moving)),
                  saturating_multiply(grid[0], element_count(grid.subspan(moving)))};
      add(work.products, element_count(grid), trips);
    }
    add(work.instances, 1, trips);
    work.is_plain = work.is_plain && is_plain(statement, kernel);
    for (const int64_t elements : operands) add(work.accessed_elements, elements, trips);
    work.largest_operand = std::max(work.largest_operand, std::ranges::max(operands));
  }
  return work;
}

}  // namespace tilecheck
