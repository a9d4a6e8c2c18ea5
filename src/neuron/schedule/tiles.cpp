#include "neuron/schedule/tiles.hpp"

#include <algorithm>
#include <tuple>

#include "neuron/schedule/history.hpp"

namespace tilecheck::loops {
namespace {

constexpr size_t kMostUses = size_t{1} << 25;

void add_uses(const Cursor& cursor, const Operand& operand, bool writes,
              std::vector<TileUse>& uses) {
  const size_t first = uses.size();
  cursor.for_each_piece(cursor.without_repeats(operand), [&](const Piece& piece) {
    const auto partition = static_cast<int32_t>(piece.partition);
    const auto block = static_cast<int32_t>(piece.block);
    // A row that crosses blocks comes back to each of them, so look back as far as a row may go.
    const auto recent = std::span(uses).subspan(first).last(
        std::min<size_t>(uses.size() - first, Profile::kPartitions));
    auto use = std::find_if(recent.rbegin(), recent.rend(),
                            [&](const TileUse& it) { return it.block == block; });
    if (use == recent.rend()) {
      if (uses.size() == kMostUses) throw TooLarge("it touches too many tiles to follow");
      return uses.push_back({operand.access->buffer, block, partition, partition, writes});
    }
    use->first_partition = std::min(use->first_partition, partition);
    use->last_partition = std::max(use->last_partition, partition);
  });
}

}  // namespace

TileUses::TileUses(const Nest& nest, const std::vector<Instance>& program_order)
    : nest_(nest), ranges_(nest.instance_count) {
  Cursor cursor(nest);
  for (const Instance instance : program_order) {
    const size_t begin = uses_.size();
    cursor.move_to(instance);
    for (const Operand& operand : cursor.plan().reads) add_uses(cursor, operand, false, uses_);
    add_uses(cursor, cursor.plan().dst, true, uses_);
    ranges_[nest.number(instance)] = {begin, uses_.size()};
  }
}

Tiles::Tiles(const Nest& nest, const TileUses& uses, const Schedule& schedule)
    : nest_(nest), scopes_(schedule.scopes) {
  const auto end = static_cast<int32_t>(schedule.order.size());
  for (Id buffer = 0; buffer < std::ssize(scopes_); ++buffer) {
    const int64_t count =
        saturating_multiply(nest.kernel.trips(scopes_[buffer]), nest.geometry[buffer].blocks);
    if (std::ssize(all) + count > limit::kTiles) throw TooLarge("it has too many tiles to follow");
    bases_.push_back(static_cast<int32_t>(all.size()));
    all.resize(all.size() + count);
    if (!nest.kernel.buffers[buffer].is_argument()) continue;
    all.back() = {buffer, 0, 0, end};
    used.push_back(bases_.back());
  }
  for (int32_t at = 0; at < end; ++at) {
    for (const TileUse& use : uses.of(schedule.order[at])) {
      const int32_t id = first_of(use.buffer, schedule.order[at]) + use.block;
      Tile& tile = all[id];
      if (tile.buffer == kNone) {
        tile = {use.buffer, use.block, at};
        used.push_back(id);
      }
      tile.last_use = std::max(tile.last_use, at);
      if (use.writes) tile.last_write = at;
    }
  }
}

Demand demand_of(const Nest& nest, const Tiles& tiles, const Faults& faults) {
  const std::vector<Buffer>& buffers = nest.kernel.buffers;
  Demand demand{std::vector<Demand::OfBuffer>(buffers.size())};
  for (size_t id = 0; id < buffers.size(); ++id)
    demand.buffers[id].tile_bytes = buffers[id].on_chip() ? nest.geometry[id].tile_bytes : 0;
  // At one time, the ends sort before the beginnings.
  std::vector<std::tuple<int32_t, int32_t, Id>> changes;
  for (const int32_t id : tiles.used) {
    const Tile& tile = tiles.all[id];
    if (!buffers[tile.buffer].on_chip()) continue;
    changes.emplace_back(tile.first_use, 1, tile.buffer);
    changes.emplace_back(tile.last_use + 1, -1, tile.buffer);
  }
  std::ranges::sort(changes);
  Ints live(buffers.size());
  std::map<int32_t, std::array<int64_t, 2>> bytes_by_core;
  for (const auto& [time, change, buffer] : changes) {
    const Geometry& shape = nest.geometry[buffer];
    const auto space = static_cast<size_t>(buffers[buffer].space);
    const bool unrounded =
        buffers[buffer].space == Space::psum && faults.has(Fault::psum_counted_in_bytes);
    std::array<int64_t, 2>& bytes = bytes_by_core[buffers[buffer].core];
    live[buffer] += change;
    bytes.at(space) +=
        change * (unrounded ? shape.columns * shape.element_bytes : shape.tile_bytes);
    demand.buffers[buffer].most_live = std::max(demand.buffers[buffer].most_live, live[buffer]);
    demand.peak.at(space) = std::max(demand.peak.at(space), bytes.at(space));
  }
  return demand;
}

}  // namespace tilecheck::loops
