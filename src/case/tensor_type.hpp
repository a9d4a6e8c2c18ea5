#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace tilecheck {

enum class Layout : uint8_t { row_major, tile };
enum class BufferType : uint8_t { dram, l1 };
enum class MemoryLayout : uint8_t {
  interleaved,
  height_sharded,
  width_sharded,
  block_sharded,
  nd_sharded
};
enum class Orientation : uint8_t { row_major, col_major };

inline constexpr std::array<std::string_view, 2> kLayoutNames{"row_major", "tile"};
inline constexpr std::array<std::string_view, 2> kBufferTypeNames{"dram", "l1"};
inline constexpr std::array<std::string_view, 5> kMemoryLayoutNames{
    "interleaved", "height_sharded", "width_sharded", "block_sharded", "nd_sharded"};
inline constexpr std::array<std::string_view, 2> kOrientationNames{"row_major", "col_major"};
constexpr Names names_of(Layout /*tag*/) { return kLayoutNames; }
constexpr Names names_of(BufferType /*tag*/) { return kBufferTypeNames; }
constexpr Names names_of(MemoryLayout /*tag*/) { return kMemoryLayoutNames; }
constexpr Names names_of(Orientation /*tag*/) { return kOrientationNames; }

struct Size2 {
  int64_t height = 0;
  int64_t width = 0;
  bool operator==(const Size2&) const = default;
};

inline constexpr Size2 kDefaultTile{32, 32};
inline constexpr std::array<Size2, 12> kTileShapes{{{32, 32},
                                                    {16, 32},
                                                    {32, 16},
                                                    {16, 16},
                                                    {8, 32},
                                                    {4, 32},
                                                    {2, 32},
                                                    {1, 32},
                                                    {8, 16},
                                                    {4, 16},
                                                    {2, 16},
                                                    {1, 16}}};

/// A worker core, or a DRAM bank along x.
struct Core {
  int64_t x = 0;
  int64_t y = 0;
  bool operator==(const Core&) const = default;
};

/// An inclusive rectangle.
struct CoreRange {
  int64_t x0 = 0;
  int64_t y0 = 0;
  int64_t x1 = 0;
  int64_t y1 = 0;

  int64_t columns() const { return x1 - x0 + 1; }
  int64_t rows() const { return y1 - y0 + 1; }
  bool operator==(const CoreRange&) const = default;
};

struct MemoryConfig {
  BufferType buffer_type = BufferType::dram;
  MemoryLayout memory_layout = MemoryLayout::interleaved;
  Size2 shard_shape{};
  std::vector<CoreRange> grid{};
  Orientation orientation = Orientation::row_major;
  // Only an ND shard may have another rank than 2.
  /// Its extents in front of `shard_shape`.
  Shape shard_batch{};
  /// It has only a width, and its height counts as 1.
  bool has_flat_shard = false;

  bool sharded() const { return memory_layout != MemoryLayout::interleaved; }
  bool is_nd() const { return memory_layout == MemoryLayout::nd_sharded; }
  /// All extents of a shard.
  Shape shard_extents() const;
  /// It takes one or more.
  void set_shard_extents(Shape extents);
  int64_t core_count() const {
    int64_t count = 0;
    for (const CoreRange& range : grid) count += range.columns() * range.rows();
    return count;
  }
  bool operator==(const MemoryConfig&) const = default;
};

/// All that a case says of a tensor but its values.
struct TensorType {
  Shape shape{};
  DType dtype = DType::bfloat16;
  Layout layout = Layout::row_major;
  /// Always the default in row-major layout.
  Size2 tile = kDefaultTile;
  MemoryConfig memory{};

  bool tiled() const { return layout == Layout::tile; }
  bool operator==(const TensorType&) const = default;
};

std::string to_text(Size2 size);
/// "core (3, 0)" or "DRAM bank 3"
std::string to_text(BufferType buffer_type, Core core);
std::string to_text(const MemoryConfig& memory);
std::string to_text(const TensorType& type);

}  // namespace tilecheck
