#include "tensix/device/program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {

void check_well_formed(const Program& program, const Chip& chip) {
  const auto reject = [](const std::string& what) { throw HarnessError("the Program " + what); };
  for (const CircularBufferSpec& buffer : program.circular_buffers) {
    if (buffer.pages < 0 || buffer.page_bytes < 0) {
      reject(fmt::format("gives the circular buffer {} {} pages of {} bytes",
                         in_quotes(buffer.name), buffer.pages, buffer.page_bytes));
    }
  }
  if (program.semaphores < 0) reject(fmt::format("has {} semaphores", program.semaphores));
  for (const KernelSpec& kernel : program.kernels) {
    if (!kernel.body) reject("gives no body to the kernel " + in_quotes(kernel.name));
  }
  std::vector<bool> listed(chip.bank_count(BufferType::l1));
  for (const CoreWork& work : program.cores) {
    if (work.core < 0 || work.core >= std::ssize(listed)) {
      reject(fmt::format("lists core {}, and this case's {} x {} grid has cores 0 to {}", work.core,
                         chip.grid.x, chip.grid.y, listed.size() - 1));
    }
    if (listed[work.core]) reject(fmt::format("lists core {} twice", work.core));
    listed[work.core] = true;
  }
}

std::vector<int64_t> circular_buffer_addresses(const Program& program, const Chip& chip) {
  // Lanes are read in place, whatever small alignment the case asks for.
  const int64_t alignment = std::max<int64_t>(address_alignment(chip), 16);
  std::vector<int64_t> addresses;
  addresses.reserve(program.circular_buffers.size() + 1);
  int64_t end = chip.l1_unreserved_base;
  for (const CircularBufferSpec& buffer : program.circular_buffers) {
    addresses.push_back(round_up(end, alignment));
    end = saturating_add(addresses.back(), buffer.bytes());
  }
  addresses.push_back(end);
  return addresses;
}

std::vector<CoreWork> split_work(int64_t units, Core grid, bool row_wise) {
  const int64_t cores = std::min(units, grid.x * grid.y);
  std::vector<CoreWork> work;
  work.reserve(cores);
  for (int64_t i = 0, first = 0; i < cores; ++i) {
    const int64_t count = units / cores + (i < units % cores ? 1 : 0);
    work.push_back({row_wise ? i : i % grid.y * grid.x + i / grid.y,
                    {static_cast<uint32_t>(first), static_cast<uint32_t>(count)}});
    first += count;
  }
  return work;
}

}  // namespace tilecheck
