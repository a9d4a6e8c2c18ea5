#pragma once

#include <array>
#include <vector>

#include "neuron/schedule/history.hpp"
#include "neuron/schedule/tiles.hpp"

namespace tilecheck::loops {

/// A piece of a tile at its address.
struct Span {
  Space space;
  /// Of the tile.
  int32_t storage;
  /// In bytes, with the partitions one after another.
  Progression bytes;
  int64_t element_bytes;
};

/// Turns operands into addresses. Each space holds only the bytes that some tile uses, and
/// tiles that the user has placed on different cores are kept apart.
class MemoryMap {
 public:
  /// Throws TooLarge.
  MemoryMap(const Nest& nest, const Tiles& tiles);

  int64_t size(Space space) const { return region(space).pitch * region(space).partitions; }
  int64_t start_of(int32_t tile) const { return starts_[tile]; }
  /// The smallest element in the space is 2 to this power.
  int granule_bits(Space space) const { return region(space).granule_bits; }

  template <class Visitor>
  void for_each_span(const Cursor& cursor, Instance instance, const Operand& operand,
                     const Visitor& visit) const {
    const Id buffer = operand.access->buffer;
    const Space space = nest_.kernel.buffers[buffer].space;
    const int64_t bytes = operand.element_bytes;
    const int64_t pitch = region(space).pitch;
    const int32_t first_tile = tiles_.first_of(buffer, instance);
    cursor.for_each_piece(operand, [&](const Piece& piece) {
      const Tile& tile = tiles_.all[first_tile + piece.block];
      const int64_t start =
          (tile.partition + piece.partition) * pitch + starts_[first_tile + piece.block];
      const auto& [first, stride, count] = piece.columns;
      visit(Span{space, tile.storage, {start + first * bytes, stride * bytes, count}, bytes});
    });
  }

 private:
  struct Region {
    int64_t pitch = 0;
    int64_t partitions = 0;
    int granule_bits = 2;
  };

  const Region& region(Space space) const { return regions_[static_cast<size_t>(space)]; }

  const Nest& nest_;
  const Tiles& tiles_;
  std::array<Region, 3> regions_;
  /// Of each tile, within a partition.
  Ints starts_;
};

/// A AccessHistory of every address.
class AddressHistory {
 public:
  AddressHistory(const Nest& nest, const MemoryMap& map);

  /// `observer.current` is the span that the observer is being told about.
  template <class Observer>
  void record(const Cursor& cursor, Instance instance, const Operand& operand, int32_t who,
              Mode mode, Observer& observer) {
    const Id buffer = operand.access->buffer;
    if (nest_.kernel.buffers[buffer].data && !nest_.geometry[buffer].is_written) return;
    int32_t storage = kNone;
    map_.for_each_span(cursor, instance, cursor.without_repeats(operand), [&](const Span& span) {
      if (std::exchange(storage, span.storage) != span.storage)
        history_.begin({who, mode, storage});
      observer.current = span;
      const int bits = map_.granule_bits(span.space);
      history_.record(cells_[static_cast<size_t>(span.space)].data(),
                      {span.bytes.first >> bits, span.bytes.stride >> bits, span.bytes.count},
                      span.element_bytes >> bits, observer);
    });
  }

  /// The storage through which this byte was last written.
  int32_t owner(Space space, int64_t address) const {
    return history_
        .last_write(cells_[static_cast<size_t>(space)][address >> map_.granule_bits(space)])
        .tile;
  }

 private:
  const Nest& nest_;
  const MemoryMap& map_;
  AccessHistory history_;
  std::array<std::vector<AccessHistory::Cell>, 3> cells_;
};

}  // namespace tilecheck::loops
