#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensix/metal/marks.hpp"

namespace tilecheck::metal {

inline constexpr uint32_t kTileSide = 32;
inline constexpr uint32_t kTileElements = kTileSide * kTileSide;

/// Bytes of L1 with their marks.
struct MarkedBytes {
  explicit MarkedBytes(size_t count) : data(count), marks(count, kUnknown) {}

  std::vector<uint8_t> data;
  std::vector<Mark> marks;
};

/// A tile in the coprocessor's registers, face by face as in L1. Floats are widened to float32.
struct Tile {
  /// The form that it was unpacked from.
  uint32_t form = 0;
  std::array<uint32_t, kTileElements> values{};
  std::array<Mark, kTileElements> marks{};
  /// Its bytes, while it is a block float that nothing has rearranged.
  MarkedBytes block{0};
};

/// Null is a tile whose values are not known.
using SharedTile = std::shared_ptr<const Tile>;

/// The position of an element in a tile.
constexpr uint32_t position_of(uint32_t row, uint32_t column) {
  return (row / 16 * 2 + column / 16) * 256 + row % 16 * 16 + column % 16;
}

/// 0 for a block float, or a format that is not known.
uint32_t element_bytes_of(uint32_t form);

// Only a value that passes through unchanged is known. How the chip rounds is not modelled.

/// `is_row_major` says that the bytes are 32 rows, one after another.
SharedTile unpacked_tile(const MarkedBytes& bytes, uint32_t form, bool is_row_major);
MarkedBytes packed_tile(const SharedTile& tile, uint32_t form, uint32_t bytes);
MarkedBytes packed_row(const SharedTile& tile, uint32_t form, uint32_t row, uint32_t columns);

SharedTile filled_tile(Word word, uint32_t form);
SharedTile selected_tile(const SharedTile& condition, const SharedTile& where_set,
                         const SharedTile& elsewhere);
/// `flags` are UnpackFlags.
SharedTile transposed_tile(const SharedTile& tile, uint32_t flags);
/// Tiles that, packed as they are, give the rows of these tiles side by side.
std::vector<SharedTile> untilized_tiles(std::span<const SharedTile> tiles);

}  // namespace tilecheck::metal
