#include "device/work_split.hpp"

namespace tilecheck {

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
