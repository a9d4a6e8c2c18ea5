#include "neuron/schedule/memory_map.hpp"

#include <algorithm>

#include "case/whole_units.hpp"

namespace tilecheck::loops {
namespace {

constexpr int64_t kMostGranules = int64_t{1} << 29;
constexpr std::array kSpaces{Space::sbuf, Space::psum, Space::hbm};

}  // namespace

MemoryMap::MemoryMap(const Nest& nest, const Tiles& tiles) : nest_(nest), tiles_(tiles) {
  for (const int32_t id : tiles.used) {
    const Tile& tile = tiles.all[id];
    const Geometry& shape = nest.geometry[tile.buffer];
    Region& it = regions_.at(static_cast<size_t>(nest.kernel.buffers[tile.buffer].space));
    it.pitch = std::max(it.pitch, round_up(tile.offset + shape.columns * shape.element_bytes, 4));
    it.partitions = std::max(it.partitions, tile.partition + shape.partitions);
    it.granule_bits =
        std::min(it.granule_bits, std::countr_zero(static_cast<uint64_t>(shape.element_bytes)));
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
