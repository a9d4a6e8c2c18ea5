#include "neuron/schedule/memory_map.hpp"

#include <algorithm>

#include "case/whole_units.hpp"

namespace tilecheck::loops {
namespace {

constexpr int64_t kMostGranules = int64_t{1} << 29;
constexpr std::array kSpaces{Space::sbuf, Space::psum, Space::hbm};

}  // namespace

MemoryMap::MemoryMap(const Nest& nest, const Tiles& tiles)
    : nest_(nest), tiles_(tiles), starts_(tiles.all.size()) {
  constexpr int64_t kBetweenCores = int64_t{1} << 40;
  std::vector<std::pair<int64_t, int32_t>> by_offset;
  by_offset.reserve(tiles.used.size());
  for (const int32_t id : tiles.used) {
    const Buffer& buffer = nest.kernel.buffers[tiles.all[id].buffer];
    by_offset.emplace_back(
        tiles.all[id].offset + (buffer.address ? buffer.core * kBetweenCores : 0), id);
  }
  std::ranges::sort(by_offset);
  std::array<int64_t, 3> unused{};
  for (const auto& [offset, id] : by_offset) {
    const Tile& tile = tiles.all[id];
    const Geometry& shape = nest.geometry[tile.buffer];
    const auto space = static_cast<size_t>(nest.kernel.buffers[tile.buffer].space);
    Region& it = regions_.at(space);
    unused.at(space) = std::max(unused.at(space), offset / 4 * 4 - it.pitch);
    starts_[id] = offset - unused.at(space);
    it.pitch = std::max(it.pitch, round_up(starts_[id] + shape.columns * shape.element_bytes, 4));
    it.partitions = std::max(it.partitions, tile.partition + shape.partitions);
    it.granule_bits =
        std::min(it.granule_bits, std::countr_zero(static_cast<uint64_t>(shape.least_bytes)));
  }
  for (const Space space : kSpaces) {
    if (size(space) >> granule_bits(space) > kMostGranules)
      throw TooLarge("its live buffers are too large to hold");
  }
}

AddressHistory::AddressHistory(const Nest& nest, const MemoryMap& map) : nest_(nest), map_(map) {
  for (const Space space : kSpaces)
    cells_.at(static_cast<size_t>(space)).resize(map.size(space) >> map.granule_bits(space));
}

}  // namespace tilecheck::loops
