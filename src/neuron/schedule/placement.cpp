#include <algorithm>
#include <list>
#include <queue>
#include <set>

#include "case/whole_units.hpp"
#include "neuron/schedule/cursor.hpp"
#include "neuron/schedule/tiles.hpp"

namespace tilecheck::loops {
namespace {

/// First fit in a space without end.
class FreeList {
 public:
  explicit FreeList(int64_t base) : holes_{{base, kSaturated}} {}

  std::optional<int64_t> take(int64_t bytes, int64_t limit) {
    const auto hole =
        std::ranges::find_if(holes_, [&](const auto& it) { return it.second >= bytes; });
    const auto [offset, size] = *hole;
    if (offset + bytes > limit) return std::nullopt;
    holes_.erase(hole);
    if (size > bytes) holes_.emplace(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    const auto hole = holes_.emplace(offset, bytes).first;
    join_with_next(hole);
    if (hole != holes_.begin()) join_with_next(std::prev(hole));
  }

 private:
  using Holes = std::map<int64_t, int64_t>;

  void join_with_next(Holes::iterator hole) {
    const auto next = std::next(hole);
    if (next == holes_.end() || hole->first + hole->second != next->first) return;
    hole->second += next->second;
    holes_.erase(next);
  }

  Holes holes_;
};

/// A buffer keeps its slots until its last tile dies, and rotates through them. A new tile then
/// rarely has to wait for the one that has just died.
class Allocator {
 public:
  Allocator(const Nest& nest, const Schedule& schedule, const Faults& faults, Tiles& tiles,
            std::array<int64_t, 3> bases)
      : nest_(nest),
        schedule_(schedule),
        faults_(faults),
        tiles_(tiles),
        free_{FreeList(bases[0]), FreeList(bases[1]), FreeList(bases[2])},
        pools_(nest.kernel.buffers.size()) {}

  void place(const std::vector<int32_t>& ids) {
    for (const int32_t id : ids) ++pools_[tiles_.all[id].buffer].tiles_to_come;
    for (const int32_t id : ids) {
      Tile& tile = tiles_.all[id];
      for (; !live_.empty() && live_.top().first < tile.first_use; live_.pop())
        retire(tiles_.all[live_.top().second]);
      Pool& pool = pools_[tile.buffer];
      --pool.tiles_to_come;
      if (const auto offset = rotated_regardless(tile.buffer)) {
        tile.offset = *offset;
      } else {
        tile.offset = slot_for(tile.buffer);
        live_.emplace(tile.last_use, id);
      }
      pool.offsets.push_back(tile.offset);
    }
  }

 private:
  struct Pool {
    int64_t tiles_to_come = 0;
    int64_t slots = 0;
    /// The longest idle first.
    std::list<int64_t> idle;
    /// Of its tiles so far.
    Ints offsets;
  };
  using Death = std::pair<int32_t, int32_t>;

  FreeList& free_list(Id buffer) {
    return free_.at(static_cast<size_t>(nest_.kernel.buffers[buffer].space));
  }

  std::optional<int64_t> rotated_regardless(Id buffer) const {
    const Ints& offsets = pools_[buffer].offsets;
    if (!faults_.has(Fault::too_few_buffer_copies) || nest_.geometry[buffer].blocks > 1 ||
        std::ssize(offsets) < schedule_.copies[buffer] || !pools_[buffer].idle.empty() ||
        pools_[buffer].slots == 0)
      return std::nullopt;
    return offsets[offsets.size() - schedule_.copies[buffer]];
  }

  int64_t slot_for(Id buffer) {
    Pool& pool = pools_[buffer];
    const Space space = nest_.kernel.buffers[buffer].space;
    const int64_t capacity =
        space == Space::hbm ? kSaturated : profile_of(nest_.kernel.core).capacity(space);
    const int64_t bytes = nest_.geometry[buffer].tile_bytes;
    std::optional<int64_t> offset;
    if (pool.idle.empty() || pool.slots < schedule_.copies[buffer])
      offset = free_list(buffer).take(bytes, capacity);
    if (!offset && !pool.idle.empty()) {
      offset = pool.idle.front();
      pool.idle.pop_front();
      return *offset;
    }
    if (!offset) {
      for (const Id other : std::exchange(with_idle_slots_, {})) release_idle(other);
      offset = free_list(buffer).take(bytes, kSaturated);
    }
    ++pool.slots;
    return offset.value();
  }

  void retire(const Tile& tile) {
    Pool& pool = pools_[tile.buffer];
    pool.idle.push_back(tile.offset);
    if (pool.tiles_to_come == 0) return release_idle(tile.buffer);
    with_idle_slots_.insert(tile.buffer);
  }

  void release_idle(Id buffer) {
    Pool& pool = pools_[buffer];
    for (const int64_t offset : pool.idle)
      free_list(buffer).give_back(offset, nest_.geometry[buffer].tile_bytes);
    pool.slots -= std::ssize(pool.idle);
    pool.idle.clear();
  }

  const Nest& nest_;
  const Schedule& schedule_;
  const Faults& faults_;
  Tiles& tiles_;
  std::array<FreeList, 3> free_;
  std::vector<Pool> pools_;
  std::set<Id> with_idle_slots_;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> live_;
};

bool is_whole(const Access& access, const Statement& statement, const LoopKernel& kernel) {
  const Buffer& buffer = kernel.buffers[access.buffer];
  if (buffer.space != Space::sbuf || buffer.address || buffer.partition_dim != 0 ||
      buffer.shape != statement.grid || !access.view.empty() || access.type)
    return false;
  for (Id dim = 0; dim < std::ssize(access.indices); ++dim) {
    if (access.indices[dim] != Index::lane(dim)) return false;
  }
  return true;
}

bool duplicates_a_tile(const Statement& statement, const LoopKernel& kernel) {
  if (statement.op != Opcode::copy || statement.accumulate || !statement.mask.empty()) return false;
  const Access& from = statement.src[0].access;
  return is_whole(from, statement, kernel) && is_whole(statement.dst, statement, kernel) &&
         kernel.buffers[from.buffer].type == kernel.buffers[statement.dst.buffer].type;
}

/// A copy can share its source's memory if neither is written afterwards.
bool share_with_source(int32_t id, const Nest& nest, Instance first_use, const Faults& faults,
                       Tiles& tiles) {
  Tile& tile = tiles.all[id];
  const Statement& statement = nest.statement(first_use);
  if (statement.dst.buffer != tile.buffer || tile.last_write != tile.first_use ||
      !duplicates_a_tile(statement, nest.kernel))
    return false;
  const int32_t storage =
      tiles.all[tiles.first_of(statement.src[0].access.buffer, first_use)].storage;
  Tile& source = tiles.all[storage];
  if (source.last_write > tile.first_use && !faults.has(Fault::copy_aliases_source)) return false;
  tile.storage = storage;
  source.last_use = std::max(source.last_use, tile.last_use);
  return true;
}

void place_as_told(Tile& tile, const Buffer& buffer, const Cursor& cursor) {
  const Shape blocks(buffer.shape.begin(), buffer.shape.begin() + buffer.partition_dim);
  const Ints block = coordinates_of(tile.block, blocks);
  tile.offset = evaluate(buffer.address->offset, cursor.loop_values(), block);
  tile.partition = evaluate(buffer.address->partition, cursor.loop_values(), block);
}

}  // namespace

std::vector<int32_t> place(const Nest& nest, const Schedule& schedule, const Analysis& analysis,
                           const Faults& faults, Tiles& tiles) {
  std::vector<int32_t> automatic;
  std::vector<int32_t> elided;
  std::array<int64_t, 3> bases{};
  Cursor cursor(nest);
  for (const int32_t id : tiles.used) {
    Tile& tile = tiles.all[id];
    const Buffer& buffer = nest.kernel.buffers[tile.buffer];
    tile.storage = id;
    const Instance first = buffer.on_chip() ? schedule.order[tile.first_use] : Instance{};
    if (buffer.address) {
      cursor.move_to(first);
      place_as_told(tile, buffer, cursor);
      int64_t& base = bases.at(static_cast<size_t>(buffer.space));
      base = std::max(base, round_up(tile.offset, tile_unit(buffer.space)) +
                                nest.geometry[tile.buffer].tile_bytes);
    } else if (buffer.on_chip() && !analysis.facts[nest.number(first)].reads_unwritten &&
               share_with_source(id, nest, first, faults, tiles)) {
      elided.push_back(tile.first_use);
    } else {
      automatic.push_back(id);
    }
  }
  Allocator(nest, schedule, faults, tiles, bases).place(automatic);
  for (const int32_t id : tiles.used)
    tiles.all[id].offset = tiles.all[tiles.all[id].storage].offset;
  return elided;
}

}  // namespace tilecheck::loops
