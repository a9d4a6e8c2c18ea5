#include <algorithm>
#include <cfloat>
#include <cmath>

#include "case/limits.hpp"
#include "case/rules.hpp"
#include "case/whole_units.hpp"

namespace tilecheck {
namespace {

void check_range(const char* key, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high) reject(key, "{} is outside {} to {}", value, low, high);
}

void check_alignment(const char* key, int64_t alignment) {
  check_range(key, alignment, 1, limits::kAlignment);
  if ((alignment & (alignment - 1)) != 0) reject(key, "{} is not a power of two", alignment);
}

void check_grid(const MemoryConfig& memory, const Chip& chip) {
  const char* key = "memory.grid";
  if (memory.grid.empty()) reject(key, "a sharded tensor needs at least one rectangle of cores");
  const Core size = chip.bank_grid(memory.buffer_type);
  for (size_t i = 0; i < memory.grid.size(); ++i) {
    const auto [x0, y0, x1, y1] = memory.grid[i];
    if (x0 < 0 || y0 < 0 || x1 < x0 || y1 < y0) {
      reject(key, "rectangle {} must be [x0, y0, x1, y1] with 0 <= x0 <= x1 and 0 <= y0 <= y1", i);
    }
    if (x1 >= size.x || y1 >= size.y) {
      reject(
          key, "({}, {}) lies outside the {}x{} {}", x1, y1, size.x, size.y,
          memory.buffer_type == BufferType::l1 ? "worker grid" : "DRAM banks, which lie along x");
    }
    for (size_t j = 0; j < i; ++j) {
      const CoreRange& other = memory.grid[j];
      if (x0 <= other.x1 && other.x0 <= x1 && y0 <= other.y1 && other.y0 <= y1) {
        reject(key, "rectangles {} and {} overlap", j, i);
      }
    }
  }
}

void check_block_grid(const MemoryConfig& memory, Size2 shards) {
  if (memory.grid.size() != 1) reject("memory.grid", "block sharding needs a single rectangle");
  Size2 room{memory.grid[0].rows(), memory.grid[0].columns()};
  if (memory.orientation == Orientation::col_major) std::swap(room.height, room.width);
  if (shards.height > room.height) {
    reject("memory.grid", "{} shard rows, but the grid offers {} in this orientation",
           shards.height, room.height);
  }
  if (shards.width > room.width) {
    reject("memory.grid", "{} shard columns, but the grid offers {} in this orientation",
           shards.width, room.width);
  }
}

void check_nd_shard(const TensorType& type) {
  const char* key = "memory.shard_shape";
  const Shape shard = type.memory.shard_extents();
  for (const int64_t extent : shard) check_range(key, extent, 1, limits::kElements);
  check_shape(shard, key);
  if (shard.size() > most_shard_rank(type))
    reject(key, "{} has more dims than the tensor, {}", to_text(shard), to_text(type.shape));
  if (type.memory.has_flat_shard && (type.tiled() || type.memory.shard_shape.height != 1))
    reject(key, "a shard of tiles has at least two dims");
  if (saturating_multiply(element_count(shard), shards_on_a_core(type)) > limits::kElements)
    reject(key, "the shards of one core are above the limit of {} elements", limits::kElements);
}

void check_sharding(const TensorType& type, const Chip& chip) {
  const MemoryConfig& memory = type.memory;
  const Size2 shard = memory.shard_shape;
  const char* key = "memory.shard_shape";
  check_range(key, shard.height, 1, limits::kElements);
  check_range(key, shard.width, 1, limits::kElements);
  check_shape({shard.height, shard.width}, key);
  check_grid(memory, chip);
  if (type.tiled() &&
      (shard.height % type.tile.height != 0 || shard.width % type.tile.width != 0)) {
    reject(key, "{} is not a whole number of {} tiles", to_text(shard), to_text(type.tile));
  }
  if (memory.is_nd()) return check_nd_shard(type);
  if (memory.has_flat_shard || !memory.shard_batch.empty())
    reject(key, "only nd_sharded takes a shard that has not two dims");
  const Size2 whole = shardable_size(type);
  if (memory.memory_layout == MemoryLayout::height_sharded && shard.width != whole.width) {
    reject(key, "height sharding needs the shard width to be {}, not {}", whole.width, shard.width);
  }
  if (memory.memory_layout == MemoryLayout::width_sharded && shard.height != whole.height) {
    reject(key, "width sharding needs the shard height to be {}, not {}", whole.height,
           shard.height);
  }
  const Size2 shards{ceil_div(whole.height, shard.height), ceil_div(whole.width, shard.width)};
  if (memory.memory_layout == MemoryLayout::block_sharded) {
    check_block_grid(memory, shards);
  } else if (shards.height * shards.width > memory.core_count()) {
    reject("memory.grid", "{} shards, but only {} in the grid", shards.height * shards.width,
           memory.core_count());
  }
}

void check_whole(const char* key, double value, DType dtype, bool may_be_past_end) {
  const IntegerRange range = integer_range(dtype);
  const auto last = static_cast<double>(may_be_past_end ? range.high : range.high - 1);
  if (value != std::trunc(value) || value < static_cast<double>(range.low) || value > last) {
    reject(key, "{} is not a whole number in the range of {}", value, name_of(dtype));
  }
}

void check_fill_range(const Data& data, DType dtype) {
  if (data.fill == Fill::sparse) {
    if (!is_float(dtype)) reject("data", "the sparse fill is for floats, not {}", name_of(dtype));
    check_range("data.period", data.period, 1, limits::kElements);
    if (!(data.high.value_or(1) > 0)) reject("data.high", "must be above 0");
  }
  const IntegerRange range = is_float(dtype) ? IntegerRange{-1, 1} : integer_range(dtype);
  const double low = data.low.value_or(range.low);
  const double high = data.high.value_or(range.high);
  if (!is_float(dtype)) {
    check_whole("data.low", low, dtype, false);
    check_whole("data.high", high, dtype, true);
  }
  if (!(std::abs(low) <= FLT_MAX && std::abs(high) <= FLT_MAX)) {
    reject("data", "low and high must be finite float32 values");
  }
  if (low >= high) reject("data", "low ({}) must be below high ({})", low, high);
}

}  // namespace

void check_device(const DeviceConfig& device) {
  const Chip chip = chip_of(device);
  check_range("device.grid", chip.grid.x, 1, limits::kGridSide);
  check_range("device.grid", chip.grid.y, 1, limits::kGridSide);
  check_range("device.l1_bytes", chip.l1_bytes, limits::kLeastL1Bytes, limits::kL1Bytes);
  check_range("device.dram_banks", chip.dram_banks, 1, limits::kDramBanks);
  check_alignment("device.l1_alignment", chip.l1_alignment);
  check_alignment("device.dram_alignment", chip.dram_alignment);
}

void check_shape(const Shape& shape, const char* key) {
  if (rank_of(shape) > limits::kRank) {
    reject(key, "rank {} is above the limit of {}", shape.size(), limits::kRank);
  }
  // An extent of 0 must not hide the others, which still enter strides and page counts.
  int64_t volume = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) reject(key, "{} has a negative extent", to_text(shape));
    volume = saturating_multiply(volume, std::max<int64_t>(extent, 1));
  }
  if (volume > limits::kElements) {
    reject(key, "{} is above the limit of {} elements", to_text(shape), limits::kElements);
  }
}

Size2 shardable_size(const TensorType& type) {
  const Size2 unit = type.tiled() ? type.tile : Size2{1, 1};
  int64_t height = round_up(extent_from_end(type.shape, 2), unit.height);
  for (size_t back = 3; back <= type.shape.size(); ++back) {
    height *= extent_from_end(type.shape, back);
  }
  return {height, round_up(extent_from_end(type.shape, 1), unit.width)};
}

size_t most_shard_rank(const TensorType& type) {
  return std::max<size_t>(type.shape.size(), type.tiled() ? 2 : 1);
}

Shape shardable_extents(const TensorType& type, size_t rank) {
  const Shape unit = type.tiled() ? Shape{type.tile.height, type.tile.width} : Shape{};
  Shape extents(std::max<size_t>(rank, 2), 1);
  for (size_t back = 1; back <= std::max<size_t>(type.shape.size(), 2); ++back) {
    extents[extents.size() - std::min(back, extents.size())] *=
        round_up(extent_from_end(type.shape, back), extent_from_end(unit, back));
  }
  return extents;
}

ShardCut cut_of(const TensorType& type) {
  const Shape shard = type.memory.shard_extents();
  const Shape whole = shardable_extents(type, shard.size());
  ShardCut cut;
  for (size_t back = 1; back <= whole.size(); ++back) {
    cut.shards *= ceil_div(extent_from_end(whole, back), extent_from_end(shard, back));
    cut.is_uneven |= extent_from_end(whole, back) % extent_from_end(shard, back) != 0;
  }
  return cut;
}

int64_t shards_on_a_core(const TensorType& type) {
  return type.memory.is_nd() ? ceil_div(cut_of(type).shards, type.memory.core_count()) : 1;
}

void check_type(const TensorType& type, const Chip& chip) {
  check_shape(type.shape, "shape");
  if (std::ranges::count(kTileShapes, type.tile) == 0) {
    reject("tile",
           "{} is not a tile shape: the height is 1, 2, 4, 8, 16 or 32 and the width 16 or 32",
           to_text(type.tile));
  }
  if (is_block_float(type.dtype) && !type.tiled()) {
    reject("layout", "{} exists only in tile layout", name_of(type.dtype));
  }
  if (type.memory.sharded()) check_sharding(type, chip);
}

bool is_valid_type(const TensorType& type, const Chip& chip) {
  try {
    check_type(type, chip);
    return true;
  } catch (const BrokenRule&) {
    return false;
  }
}

void check_data(const Data& data, const TensorType& type) {
  if (!data.values) return check_fill_range(data, type.dtype);
  if (std::ssize(*data.values) != element_count(type.shape)) {
    reject("data", "{} values, but the shape {} has {} elements", data.values->size(),
           to_text(type.shape), element_count(type.shape));
  }
  if (is_float(type.dtype)) return;
  for (const double value : *data.values) check_whole("data", value, type.dtype, false);
}

void check_name(const char* key, const std::string& name) {
  if (name.empty() || std::ssize(name) > limits::kNameBytes ||
      std::ranges::any_of(name, is_control)) {
    reject(key, "a name has 1 to {} bytes and no control character", limits::kNameBytes);
  }
}

}  // namespace tilecheck
