#include "tensix/metal/tiles.hpp"

#include <bit>
#include <cmath>

#include "tensix/metal/runtime/services.hpp"

namespace tilecheck::metal {
namespace {

/// TT-Metalium's DataFormat.
enum Format : uint8_t {
  kFloat32 = 0,
  kBfloat16 = 5,
  kBfloat8 = 6,
  kBfloat4 = 7,
  kInt32 = 8,
  kUint16 = 9,
  kInt8 = 14,
  kUint32 = 24,
  kUint8 = 30,
};

constexpr uint32_t kExponentBytes = kTileElements / 16;

Format format_of(uint32_t form) { return static_cast<Format>(form & 0xff); }
bool is_block(Format format) { return format == kBfloat8 || format == kBfloat4; }
bool is_floating(Format format) {
  return format == kFloat32 || format == kBfloat16 || is_block(format);
}

/// The bits of a widened value that do not survive a path.
uint32_t lost_bits(uint32_t form) {
  const Format format = format_of(form);
  if ((form & kKeeps32Bits) != 0 && format != kBfloat16) return 0;
  if (is_floating(format))
    return (form & kKeeps19Bits) != 0 && format != kBfloat16 ? 0x1fff : 0xffff;
  return element_bytes_of(form) == 4 ? ~0U : 0;
}

void unpack_block(Tile& tile, const MarkedBytes& bytes) {
  const uint32_t bits = format_of(tile.form) == kBfloat8 ? 8 : 4;
  for (uint32_t i = 0; i < kTileElements; ++i) {
    const uint32_t at = kExponentBytes + i * bits / 8;
    const uint32_t code = bytes.data[at] >> (i * bits % 8) & ((1U << bits) - 1);
    const uint32_t sign = 1U << (bits - 1);
    const float size = std::ldexp(static_cast<float>(code & (sign - 1)),
                                  bytes.data[i / 16] - 125 - static_cast<int>(bits));
    tile.values[i] = std::bit_cast<uint32_t>((code & sign) != 0 ? -size : size);
    tile.marks[i] = std::max(bytes.marks[at], bytes.marks[i / 16]);
  }
  tile.block = bytes;
}

/// Puts elements at the start of `bytes`, which are unknown unless it can.
template <class Position>
void pack_elements(const SharedTile& tile, uint32_t form, uint32_t count, const Position& position,
                   MarkedBytes& bytes) {
  const Format format = format_of(form);
  const uint32_t size = element_bytes_of(form);
  if (!tile || (form & kOpaque) != 0 || size == 0) return;
  const Format from = format_of(tile->form);
  if (from != format && !(is_floating(from) && is_floating(format))) return;
  const uint32_t lost = lost_bits(form) | lost_bits(tile->form);
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t value = tile->values[position(i)];
    const Mark mark = std::max(tile->marks[position(i)], (value & lost) != 0 ? kUnknown : kKnown);
    const uint32_t stored = format == kBfloat16 ? value >> 16 : value;
    for (uint32_t byte = 0; byte < size; ++byte) {
      bytes.data[i * size + byte] = stored >> (8 * byte);
      bytes.marks[i * size + byte] = mark;
    }
  }
}

}  // namespace

uint32_t element_bytes_of(uint32_t form) {
  const Format format = format_of(form);
  if (format == kFloat32 || format == kInt32 || format == kUint32) return 4;
  if (format == kBfloat16 || format == kUint16) return 2;
  return format == kUint8 || format == kInt8 ? 1 : 0;
}

SharedTile unpacked_tile(const MarkedBytes& bytes, uint32_t form, bool is_row_major) {
  const Format format = format_of(form);
  const uint32_t size = element_bytes_of(form);
  const uint32_t needed = is_block(format)
                              ? kExponentBytes + kTileElements / (format == kBfloat8 ? 1 : 2)
                              : size * kTileElements;
  if ((form & kOpaque) != 0 || needed == 0 || bytes.data.size() < needed) return nullptr;
  auto tile = std::make_shared<Tile>();
  tile->form = form;
  if (is_block(format)) {
    unpack_block(*tile, bytes);
    return tile;
  }
  for (uint32_t i = 0; i < kTileElements; ++i) {
    uint32_t value = 0;
    Mark mark = kKnown;
    for (uint32_t byte = 0; byte < size; ++byte) {
      value |= uint32_t{bytes.data[i * size + byte]} << (8 * byte);
      mark = std::max(mark, bytes.marks[i * size + byte]);
    }
    const uint32_t position = is_row_major ? position_of(i / kTileSide, i % kTileSide) : i;
    tile->values[position] = format == kBfloat16 ? value << 16 : value;
    tile->marks[position] = mark;
  }
  return tile;
}

MarkedBytes packed_tile(const SharedTile& tile, uint32_t form, uint32_t bytes) {
  if (tile && (form & kOpaque) == 0 && format_of(tile->form) == format_of(form) &&
      tile->block.data.size() == bytes)
    return tile->block;
  MarkedBytes packed(bytes);
  if (bytes >= kTileElements * element_bytes_of(form))
    pack_elements(tile, form, kTileElements, [](uint32_t i) { return i; }, packed);
  return packed;
}

MarkedBytes packed_row(const SharedTile& tile, uint32_t form, uint32_t row, uint32_t columns) {
  MarkedBytes packed(columns * element_bytes_of(form));
  if (row < kTileSide && columns <= kTileSide)
    pack_elements(tile, form, columns, [&](uint32_t i) { return position_of(row, i); }, packed);
  return packed;
}

SharedTile filled_tile(Word word, uint32_t form) {
  auto tile = std::make_shared<Tile>();
  tile->form = form;
  tile->values.fill(word.value);
  tile->marks.fill(worst_of(word.marks));
  return tile;
}

SharedTile selected_tile(const SharedTile& condition, const SharedTile& where_set,
                         const SharedTile& elsewhere) {
  if (!condition || !where_set || !elsewhere) return nullptr;
  const Format format = format_of(elsewhere->form);
  const Format other = format_of(where_set->form);
  if (format != other && !(is_floating(format) && is_floating(other))) return nullptr;
  auto result = std::make_shared<Tile>();
  result->form = uint32_t{is_floating(format) ? kFloat32 : format} | kKeeps32Bits;
  for (uint32_t i = 0; i < kTileElements; ++i) {
    const uint32_t test = condition->values[i];
    const Tile& chosen = test != 0 ? *where_set : *elsewhere;
    // A negative zero or a denormal may count either way.
    const bool is_unclear = test != 0 && is_floating(format_of(condition->form)) &&
                            !std::isnormal(std::bit_cast<float>(test));
    const bool is_lost = (chosen.values[i] & lost_bits(chosen.form)) != 0 ||
                         (test & lost_bits(condition->form)) != 0;
    result->values[i] = chosen.values[i];
    result->marks[i] =
        std::max({chosen.marks[i], condition->marks[i], is_unclear || is_lost ? kUnknown : kKnown});
  }
  return result;
}

SharedTile transposed_tile(const SharedTile& tile, uint32_t flags) {
  if (!tile || flags == 0) return tile;
  auto result = std::make_shared<Tile>();
  result->form = tile->form;
  for (uint32_t i = 0; i < kTileElements; ++i) {
    const uint32_t face = (flags & kSwapFaces) != 0 ? i / 512 + i / 256 % 2 * 2 : i / 256;
    const uint32_t within = (flags & kTransposeFaces) != 0 ? i % 16 * 16 + i / 16 % 16 : i % 256;
    result->values[face * 256 + within] = tile->values[i];
    result->marks[face * 256 + within] = tile->marks[i];
  }
  return result;
}

std::vector<SharedTile> untilized_tiles(std::span<const SharedTile> tiles) {
  std::vector<SharedTile> results(tiles.size());
  if (std::ranges::count(tiles, nullptr) > 0) return results;
  const size_t width = tiles.size() * kTileSide;
  for (size_t n = 0; n < tiles.size(); ++n) {
    auto result = std::make_shared<Tile>();
    result->form = tiles[n]->form;
    for (uint32_t i = 0; i < kTileElements; ++i) {
      const size_t element = n * kTileElements + i;
      const Tile& from = *tiles[element % width / kTileSide];
      const uint32_t position = position_of(element / width, element % kTileSide);
      result->values[i] = from.values[position];
      result->marks[i] = from.marks[position];
    }
    results[n] = std::move(result);
  }
  return results;
}

}  // namespace tilecheck::metal
