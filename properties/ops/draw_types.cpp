#include "properties/ops/draw_types.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {
namespace {

/// A shard extent that cuts `whole` into at most `most` pieces: even, uneven or oversized.
int64_t draw_shard_extent(Choices& choices, int64_t whole, int64_t unit, int64_t most) {
  const int64_t units = std::max<int64_t>(whole / unit, 1);
  const int64_t wanted =
      std::min({most, units, choices.percent(70) ? choices.between(2, 8) : choices.scaled(most)});
  int64_t extent = ceil_div(units, wanted);
  if (choices.percent(15)) extent += choices.between(1, 3);
  if (unit == 1 && choices.percent(20)) extent = round_up(extent, 8);
  return extent * unit;
}

CoreRange draw_rectangle(Choices& choices, Core size, Core least) {
  const int64_t columns = choices.percent(75) ? least.x : choices.between(least.x, size.x);
  const int64_t rows = choices.percent(75) ? least.y : choices.between(least.y, size.y);
  const bool offset = choices.percent(35);
  const int64_t x = offset ? choices.between(0, size.x - columns) : 0;
  const int64_t y = offset ? choices.between(0, size.y - rows) : 0;
  return {x, y, x + columns - 1, y + rows - 1};
}

std::vector<CoreRange> draw_grid(Choices& choices, Core size, int64_t cores) {
  const int64_t columns = choices.between(ceil_div(cores, size.y), std::min(cores, size.x));
  const CoreRange whole = draw_rectangle(choices, size, {columns, ceil_div(cores, columns)});
  if (choices.percent(70) || whole.columns() * whole.rows() == 1) return {whole};
  std::vector<CoreRange> grid{whole, whole};
  if (whole.rows() > 1 && (whole.columns() == 1 || choices.percent(60))) {
    grid[0].y1 = choices.between(whole.y0, whole.y1 - 1);
    grid[1].y0 = grid[0].y1 + 1;
    // A ragged last row, as counting cores off row by row gives.
    if (grid[1].rows() == 1)
      grid[1].x1 -= std::min(whole.columns() * whole.rows() - cores, whole.columns() - 1);
  } else {
    grid[0].x1 = choices.between(whole.x0, whole.x1 - 1);
    grid[1].x0 = grid[0].x1 + 1;
    if (grid[1].x1 + 1 < size.x && choices.percent(50))
      grid[1] = {grid[1].x0 + 1, whole.y0, grid[1].x1 + 1, whole.y1};
  }
  if (choices.percent(20)) std::swap(grid[0], grid[1]);
  return grid;
}

MemoryConfig draw_nd_shards(Choices& choices, const TensorType& type, const Chip& chip,
                            BufferType buffer_type) {
  TensorType placed = type;
  MemoryConfig& memory = placed.memory = {buffer_type, MemoryLayout::nd_sharded};
  if (choices.percent(35)) memory.orientation = Orientation::col_major;
  const auto most_rank = static_cast<int64_t>(most_shard_rank(type));
  const int64_t rank =
      choices.percent(70) ? most_rank : choices.between(type.tiled() ? 2 : 1, most_rank);
  const Shape unit = type.tiled() ? Shape{type.tile.height, type.tile.width} : Shape{};
  Shape shard = shardable_extents(type, rank);
  for (size_t back = 1; back <= shard.size(); ++back) {
    int64_t& extent = shard[shard.size() - back];
    // A shard that is too large in many dims would be nearly all padding.
    const int64_t most = back > 3 ? std::max<int64_t>(extent, 1) : INT64_MAX;
    if (extent == 0 || choices.percent(60))
      extent = std::min(draw_shard_extent(choices, extent, extent_from_end(unit, back), 16), most);
  }
  if (rank == 1) shard.erase(shard.begin());
  memory.set_shard_extents(shard);
  const Core size = chip.bank_grid(buffer_type);
  const int64_t most_cores = std::clamp<int64_t>(cut_of(placed).shards, 1, size.x * size.y);
  memory.grid =
      draw_grid(choices, size, choices.percent(30) ? most_cores : choices.scaled(most_cores));
  return memory;
}

}  // namespace

Style draw_style(Choices& choices, const Scope& scope) {
  const bool is_roomy = scope.backend.external || scope.max_elements > kSimulatedElements;
  const bool fits_tiles = scope.max_elements >= kSimulatedElements / 2;
  if (fits_tiles && choices.percent(is_roomy ? 50 : 2)) return draw_model_style(choices);
  return {.tiled = choices.one_of({0, 50, 50, 100}),
          .odd_tiles = choices.one_of({0, 0, 30, 100}),
          .in_l1 = choices.one_of({20, 60, 60, 100}),
          .sharded = choices.one_of({20, 75, 75, 100}),
          .edge_values = choices.one_of({0, 0, 20, 80}),
          .like_input = choices.one_of({0, 30, 90}),
          .like_first = choices.one_of({0, 0, 30, 90}),
          .large = choices.percent(2) ? 80 : 0,
          .telling_data =
              scope.backend.external ? choices.one_of({20, 60, 90}) : choices.one_of({0, 0, 50})};
}

DeviceConfig draw_device(Choices& choices, std::optional<Arch> arch) {
  DeviceConfig device{
      arch.value_or(choices.one_of({Arch::wormhole_b0, Arch::wormhole_b0, Arch::blackhole}))};
  if (device.arch != Arch::grayskull) device.release = Release::v0_81;
  // Few cores make each loop over several blocks, which small tensors otherwise would not.
  if (choices.percent(25)) device.grid = Core{choices.between(1, 4), choices.between(1, 3)};
  if (choices.percent(10)) device.dram_banks = choices.between(1, 16);
  if (choices.percent(15)) device.l1_alignment = choices.one_of({4, 8, 32, 32, 64});
  if (choices.percent(10)) device.dram_alignment = choices.one_of({8, 16, 32, 64, 128});
  if (choices.percent(10)) device.l1_bytes = choices.between(160 << 10, 640 << 10);
  return device;
}

DType draw_dtype(Choices& choices, DTypeSet allowed) {
  if (allowed.has(DType::bfloat16) && choices.percent(20)) return DType::bfloat16;
  for (;;) {
    const auto dtype = static_cast<DType>(choices.between(0, std::ssize(kDTypeNames) - 1));
    if (allowed.has(dtype)) return dtype;
  }
}

Size2 draw_tile(Choices& choices, const Style& style) {
  return choices.percent(style.odd_tiles) ? choices.pick(kTileShapes) : kDefaultTile;
}

int64_t draw_extent(Choices& choices, int64_t room) {
  const int64_t unit = choices.one_of({4, 8, 16, 32, 32});
  if (room < unit || choices.percent(35))
    return choices.percent(50) ? choices.scaled(room)
                               : choices.between(1, std::min<int64_t>(room, 100));
  const int64_t multiple = unit * choices.scaled(std::min<int64_t>(room / unit, 8));
  return std::min(multiple + choices.one_of({-1, 0, 0, 0, 1}), room);
}

Shape draw_shape(Choices& choices, const Style& style, int64_t rank, int64_t max_elements) {
  // Most tensors are small for speed, and the rest reach the limit.
  int64_t room = std::min<int64_t>(max_elements, 1536);
  if (max_elements > kSimulatedElements && choices.percent(25))
    room = choices.scaled(room, max_elements / 8);
  if (choices.percent(12)) room = choices.scaled(room);
  const bool large = choices.percent(style.large);
  if (large) room = choices.between((max_elements + 2) / 3, max_elements);
  Shape shape(rank, 1);
  const bool one_long_row = choices.percent(4);
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    if (axis == 0 || one_long_row) {
      shape[axis] =
          choices.percent(70) ? choices.between((room + 1) / 2, room) : draw_extent(choices, room);
      if (axis < rank - 1) shape[axis] = std::min<int64_t>(shape[axis], rank == 2 ? 200 : 6);
    } else if (axis >= rank - 2) {
      shape[axis] = draw_extent(choices, room);
    } else if (choices.percent(60)) {
      shape[axis] = choices.between(1, std::min<int64_t>(room, 5));
    }
    room /= shape[axis];
  }
  if (rank > 0 && large) shape[choices.between(0, rank - 1)] *= room;
  if (rank > 0 && choices.percent(2)) shape[choices.between(0, rank - 1)] = 0;
  return shape;
}

MemoryLayout draw_sharding(Choices& choices, const Accepted<MemoryLayout>& accepted) {
  for (;;) {
    // The others have far more code of their own in a library.
    const MemoryLayout layout =
        choices.percent(16)
            ? MemoryLayout::nd_sharded
            : choices.one_of({MemoryLayout::height_sharded, MemoryLayout::width_sharded,
                              MemoryLayout::block_sharded});
    if (accepted.has(layout)) return layout;
  }
}

MemoryConfig draw_memory(Choices& choices, const TensorType& type, const Chip& chip,
                         BufferType buffer_type, MemoryLayout layout) {
  if (layout == MemoryLayout::interleaved) return {buffer_type};
  if (layout == MemoryLayout::nd_sharded) return draw_nd_shards(choices, type, chip, buffer_type);
  const Size2 whole = shardable_size(type);
  if ((layout == MemoryLayout::height_sharded ? whole.width : whole.height) == 0)
    layout = MemoryLayout::block_sharded;
  MemoryConfig memory{buffer_type, layout, whole};
  if (choices.percent(35)) memory.orientation = Orientation::col_major;

  const Core size = chip.bank_grid(buffer_type);
  const bool by_rows = memory.orientation == Orientation::row_major;
  Size2 most{size.x * size.y, size.x * size.y};
  if (layout == MemoryLayout::block_sharded)
    most = by_rows ? Size2{size.y, size.x} : Size2{size.x, size.y};
  const Size2 unit = type.tiled() ? type.tile : Size2{1, 1};
  Size2& shard = memory.shard_shape;
  if (layout != MemoryLayout::width_sharded)
    shard.height = draw_shard_extent(choices, whole.height, unit.height, most.height);
  if (layout != MemoryLayout::height_sharded)
    shard.width = draw_shard_extent(choices, whole.width, unit.width, most.width);

  const int64_t down = std::max<int64_t>(ceil_div(whole.height, shard.height), 1);
  const int64_t across = std::max<int64_t>(ceil_div(whole.width, shard.width), 1);
  if (layout == MemoryLayout::block_sharded) {
    memory.grid = {
        draw_rectangle(choices, size, by_rows ? Core{across, down} : Core{down, across})};
  } else {
    memory.grid = draw_grid(choices, size, down * across);
  }
  return memory;
}

Data draw_data(Choices& choices, const Style& style, DType dtype) {
  if (choices.percent(10)) return {.fill = Fill::iota};
  Data data{.seed = static_cast<uint64_t>(choices.between(0, 9999))};
  if (choices.percent(style.edge_values)) {
    data.fill = Fill::edges;
  } else if (is_float(dtype) && choices.percent(50)) {
    std::tie(data.low, data.high) = choices.one_of<std::pair<double, double>>(
        {{-8, 8}, {0, 4}, {-100, 100}, {-3, -1}, {10, 11}, {-1e6, 1e6}});
  } else if (!is_float(dtype) && choices.percent(25)) {
    data.low = has_sign(dtype) ? -3 : 0;
    data.high = 4;
  }
  return data;
}

Scalar draw_scalar(Choices& choices, DType dtype) {
  if (choices.percent(is_float(dtype) ? 20 : 50))
    return Scalar::of_integer(choices.between(has_sign(dtype) || is_float(dtype) ? -4 : 0, 9));
  if (!is_float(dtype)) {
    const IntegerRange range =
        choices.percent(85) ? integer_range(dtype) : integer_range(DType::int32);
    return Scalar::of_integer(choices.percent(80) ? choices.between(range.low, range.high - 1)
                                                  : choices.one_of({range.low, range.high - 1}));
  }
  if (choices.percent(10))
    return Scalar::of_real(choices.one_of({0.0F, -0.0F, INFINITY, -INFINITY, NAN, 1e30F, 1e-30F}));
  return Scalar::of_real(static_cast<float>(choices.between(-4000, 4000)) / 1000);
}

}  // namespace tilecheck
