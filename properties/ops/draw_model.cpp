#include <algorithm>
#include <utility>

#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/draw_types.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kTile = 32;
constexpr int64_t kLongestRow = 1 << 16;

/// Each doubling is a little less likely than the last, as it costs twice the time.
int64_t draw_size(Choices& choices, int64_t least, int64_t most) {
  least = std::min(least, most);
  if (choices.percent(3)) return choices.between((most + 1) / 2, most);
  const int64_t first = choices.scaled(least, most);
  return std::min(first, choices.scaled(least, most));
}

/// Whole tiles, or now and then a part of the last.
int64_t in_tiles(Choices& choices, int64_t extent) {
  if (extent < kTile) return std::max<int64_t>(extent, 1);
  if (choices.percent(35)) extent = static_cast<int64_t>(std::bit_floor<uint64_t>(extent));
  return extent / kTile * kTile - (choices.percent(15) ? choices.between(1, kTile - 1) : 0);
}

Size2 draw_block(Choices& choices, int64_t max_elements) {
  const int64_t room = draw_size(choices, 4 * kTile * kTile, max_elements);
  const int64_t width = draw_model_extent(choices, room / (2 * kTile));
  return {in_tiles(choices, room / round_up(width, kTile)), width};
}

Size2 draw_long_rows(Choices& choices, int64_t max_elements) {
  const int64_t longest = std::min(max_elements, kLongestRow);
  const int64_t width = in_tiles(choices, choices.scaled(1024, longest));
  const int64_t rows = choices.percent(70) ? choices.one_of({1, 2, 32}) : choices.scaled(128);
  return {std::min(rows, max_elements / width), width};
}

Size2 draw_tall(Choices& choices, int64_t max_elements) {
  const int64_t width = choices.percent(60) ? choices.between(1, 8) : choices.one_of({16, 32, 64});
  const int64_t tallest = max_elements / std::max<int64_t>(width, 8);
  return {choices.percent(12) ? choices.between(tallest - tallest / 16, tallest)
                              : in_tiles(choices, draw_size(choices, 1024, tallest)),
          width};
}

/// The largest count of pieces up to `wanted` that are all equal, unless that is far fewer.
int64_t even_pieces(int64_t units, int64_t wanted) {
  for (int64_t pieces = std::min(units, wanted); 2 * pieces > wanted; --pieces) {
    if (units % pieces == 0) return pieces;
  }
  return std::min(units, wanted);
}

int64_t draw_even_extent(Choices& choices, int64_t whole, int64_t unit, int64_t most) {
  const int64_t units = std::max<int64_t>(ceil_div(whole, unit), 1);
  // Mostly several units for each core.
  const int64_t wanted = std::clamp<int64_t>(units / choices.one_of({1, 2, 2, 4, 8}), 1, most);
  return ceil_div(units, even_pieces(units, wanted)) * unit;
}

}  // namespace

Style draw_model_style(Choices& choices) {
  return {.tiled = choices.one_of({100, 100, 100, 50, 0}),
          .odd_tiles = 0,
          .in_l1 = choices.one_of({0, 30, 100}),
          .sharded = choices.one_of({0, 0, 40, 100}),
          .edge_values = 0,
          .like_input = 90,
          .like_first = choices.one_of({60, 100}),
          .large = 0,
          .telling_data = choices.one_of({30, 90}),
          .model = true};
}

DType draw_model_dtype(Choices& choices, DTypeSet allowed) {
  const DType usual =
      choices.percent(75) ? DType::bfloat16 : choices.one_of({DType::bfloat8_b, DType::float32});
  return allowed.has(usual) && choices.percent(92) ? usual : draw_dtype(choices, allowed);
}

int64_t draw_model_extent(Choices& choices, int64_t room) {
  return in_tiles(choices, choices.scaled(std::min(2 * kTile, room), room));
}

Shape draw_model_shape(Choices& choices, int64_t rank, int64_t max_elements) {
  if (rank == 0) return {};
  const int64_t kind = choices.between(0, 99);
  if (rank == 1) return {draw_long_rows(choices, max_elements).width};
  Shape shape(rank, 1);
  Size2 size = draw_block(choices, max_elements);
  if (kind < 25) size = draw_long_rows(choices, max_elements);
  if (kind >= 90) size = draw_tall(choices, max_elements);
  // One token for each of many heads or users, as in decoding.
  const bool one_row_each = rank > 2 && kind >= 85 && kind < 90;
  if (one_row_each) shape[rank - 3] = std::exchange(size.height, 1);
  for (int64_t axis = 0; axis < rank - 2 && !one_row_each; ++axis) {
    const int64_t batch = choices.one_of({1, 1, 2, 3, 8});
    if (size.height % (batch * kTile) != 0) continue;
    shape[axis] = batch;
    size.height /= batch;
  }
  shape[rank - 2] = size.height;
  shape[rank - 1] = size.width;
  return shape;
}

MemoryConfig draw_model_shards(Choices& choices, const TensorType& type, const Chip& chip,
                               BufferType buffer_type, MemoryLayout layout) {
  const Size2 whole = shardable_size(type);
  if (whole.height * whole.width == 0 || layout == MemoryLayout::nd_sharded)
    return draw_memory(choices, type, chip, buffer_type, layout);
  const Core size = chip.bank_grid(buffer_type);
  const bool block = layout == MemoryLayout::block_sharded;
  const int64_t cores = size.x * size.y;
  const bool in_tile_rows = type.tiled() || whole.height % kTile == 0;
  MemoryConfig memory{buffer_type, layout, whole};
  Size2& shard = memory.shard_shape;
  if (layout != MemoryLayout::width_sharded)
    shard.height =
        draw_even_extent(choices, whole.height, in_tile_rows ? kTile : 1, block ? size.y : cores);
  if (layout != MemoryLayout::height_sharded)
    shard.width = draw_even_extent(choices, whole.width, kTile, block ? size.x : cores);
  const int64_t down = ceil_div(whole.height, shard.height);
  const int64_t across = ceil_div(whole.width, shard.width);
  if (block) {
    memory.grid = {{0, 0, across - 1, down - 1}};
    return memory;
  }
  const int64_t full_rows = down * across / size.x;
  if (full_rows > 0) memory.grid.push_back({0, 0, size.x - 1, full_rows - 1});
  if (const int64_t rest = down * across % size.x; rest > 0)
    memory.grid.push_back({0, full_rows, rest - 1, full_rows});
  return memory;
}

bool fits_l1_well(const TensorType& type, const Chip& chip) {
  constexpr int64_t kElementsOnACore = 48 << 10;
  const Size2 size = type.memory.sharded() ? type.memory.shard_shape : shardable_size(type);
  const int64_t cores = type.memory.sharded() ? 1 : chip.bank_count(BufferType::l1);
  // A page cannot be split between banks.
  const int64_t page = type.tiled() ? 0 : size.width;
  const int64_t layers = element_count(type.memory.shard_batch) * shards_on_a_core(type);
  return std::max(layers * size.height * size.width / cores, page) <= kElementsOnACore;
}

}  // namespace tilecheck
