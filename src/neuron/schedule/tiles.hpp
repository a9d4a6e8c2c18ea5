#pragma once

#include <span>
#include <vector>

#include "neuron/schedule/analysis.hpp"

namespace tilecheck::loops {

/// One operand's part in one tile.
struct TileUse {
  Id buffer;
  int32_t block;
  int32_t first_partition;
  int32_t last_partition;
  bool writes;
};

/// The tiles that each instance touches, whatever the schedule.
class TileUses {
 public:
  TileUses(const Nest& nest, const std::vector<Instance>& program_order);

  std::span<const TileUse> of(Instance instance) const {
    const auto [begin, end] = ranges_[nest_.number(instance)];
    return std::span(uses_).subspan(begin, end - begin);
  }

 private:
  const Nest& nest_;
  std::vector<TileUse> uses_;
  std::vector<std::pair<uint32_t, uint32_t>> ranges_;
};

/// One block of one buffer in one trip through its scope. Times are positions in the schedule.
struct Tile {
  Id buffer = kNone;
  int32_t block = 0;
  int32_t first_use = kNone;
  int32_t last_use = kNone;
  int32_t last_write = kNone;

  // Placement fills in the rest.
  /// The tile whose memory it uses: itself, unless it is a copy that need not be made.
  int32_t storage = kNone;
  int64_t partition = 0;
  int64_t offset = 0;
};

class Tiles {
 public:
  Tiles(const Nest& nest, const TileUses& uses, const Schedule& schedule);

  /// The buffer's tile 0 for this instance. The other blocks follow it.
  int32_t first_of(Id buffer, Instance instance) const {
    return bases_[buffer] + nest_.trip(instance, scopes_[buffer]) *
                                static_cast<int32_t>(nest_.geometry[buffer].blocks);
  }
  /// An argument's only tile.
  int32_t of_argument(Id buffer) const { return bases_[buffer]; }

  std::vector<Tile> all;
  /// Those that are touched or are arguments, by their first use.
  std::vector<int32_t> used;

 private:
  const Nest& nest_;
  std::vector<Id> scopes_;
  std::vector<int32_t> bases_;
};

Demand demand_of(const Nest& nest, const Tiles& tiles, const Faults& faults);

/// Gives every used tile its storage and its address. What does not fit goes above the capacity,
/// which stands for a spill. Returns the positions of the copies that need not be made.
std::vector<int32_t> place(const Nest& nest, const Schedule& schedule, const Analysis& analysis,
                           const Faults& faults, Tiles& tiles);

/// What a NeuronCore cannot do. Each check adds findings about the kernel, and those that return a
/// value say whether it can still be simulated.

bool check_buffers(const Nest& nest, std::vector<Finding>& findings);
void check_statements(const Nest& nest, const Analysis& analysis, std::vector<Finding>& findings,
                      std::vector<Finding>& warnings);
bool check_addresses(const Nest& nest, const Tiles& tiles, std::vector<Finding>& findings);
void check_start_partitions(const Nest& nest, const Schedule& schedule, const TileUses& uses,
                            const Tiles& tiles, std::vector<Finding>& findings);

}  // namespace tilecheck::loops
