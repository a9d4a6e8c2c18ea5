#pragma once

#include <algorithm>
#include <vector>

#include "case/accounts.hpp"
#include "case/chip.hpp"
#include "faults/faults.hpp"
#include "tensix/tensor/arithmetic.hpp"
#include "tensix/tensor/formats.hpp"

namespace tilecheck {

/// Part of a tensor seen as a matrix, with its leading dims folded into the rows.
struct Rect {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t col = 0;
  int64_t cols = 0;

  int64_t area() const { return rows * cols; }
  int64_t row_end() const { return row + rows; }
  int64_t col_end() const { return col + cols; }
};

/// Without overlap, the area is 0.
Rect intersection(const Rect& a, const Rect& b);

/// Calls `visit(part)` for the logical part of each tile in `rect`, which must start on a tile's
/// corner and lie within one slab.
template <class Visitor>
void for_each_tile(const Rect& rect, Size2 tile, const Visitor& visit) {
  for (int64_t row = rect.row; row < rect.row_end(); row += tile.height) {
    for (int64_t col = rect.col; col < rect.col_end(); col += tile.width) {
      visit(Rect{row, std::min(tile.height, rect.row_end() - row), col,
                 std::min(tile.width, rect.col_end() - col)});
    }
  }
}

/// The logical part of one face of a tile.
struct Face {
  Patch patch;
  /// Of its first element, counted from the tile's.
  int64_t lane;
  /// In the page.
  int64_t byte;
  int64_t exponent_byte;
};

struct PageLocation {
  /// A DRAM bank, or a core numbered row by row.
  int64_t bank = 0;
  /// Bytes from the buffer's address.
  int64_t offset = 0;
};

struct ElementLocation {
  PageLocation page;
  /// In storage order.
  int64_t index = 0;
};

/// The one owner of a tensor's sizes and addresses. Ops ask it, and never round for themselves.
class TensorSpec {
 public:
  /// The type must be valid on the chip.
  TensorSpec(TensorType type, const Chip& chip, Faults faults = {});

  const TensorType& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  BufferType buffer_type() const { return type_.memory.buffer_type; }
  const TensorSizes& sizes() const { return sizes_; }
  bool is(Layout layout, MemoryLayout memory_layout) const {
    return type_.layout == layout && type_.memory.memory_layout == memory_layout;
  }

  /// The logical matrix.
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  /// Rows per step of the leading dims. Tiles never span two such slabs.
  int64_t slab_rows() const { return slab_rows_; }

  Size2 page_grid() const { return page_grid_; }
  PageLocation locate_page(int64_t page_row, int64_t page_col) const;
  ElementLocation locate(int64_t row, int64_t col) const;
  ElementPlace place_of(int64_t position) const;
  Division row_and_col(int64_t position) const { return by_cols_.divide(position); }
  int64_t col_in_page(int64_t col) const { return by_page_cols_.divide(col).remainder; }

  /// The storage order of a tile: faces row by row, each row-major.
  int64_t index_in_tile(int64_t row, int64_t col) const {
    const int64_t face_rows = std::min(type_.tile.height, kGroup);
    return (row & -kGroup) * type_.tile.width + (col & -kGroup) * face_rows +
           (row % kGroup) * kGroup + col % kGroup;
  }
  /// Where an element's bits begin in its page. A block-float page starts with its exponents.
  int64_t byte_in_page(int64_t index) const { return exponent_bytes_ + bytes_for(dtype(), index); }
  int64_t exponent_bytes() const { return exponent_bytes_; }

  /// Visits the faces of a tile whose logical part has the size of `part`.
  template <class Visitor>
  void for_each_face(const Rect& part, int64_t lane_stride, const Visitor& visit) const {
    for_each_tile({0, part.rows, 0, part.cols}, {kGroup, kGroup}, [&](const Rect& face) {
      const int64_t index = index_in_tile(face.row, face.col);
      visit(Face{{face.rows, face.cols, bytes_for(dtype(), kGroup), lane_stride},
                 face.row * lane_stride + face.col,
                 byte_in_page(index),
                 index / kGroup});
    });
  }

  /// The banks that hold data: for a sharded tensor, in the order of its shards.
  const std::vector<int64_t>& banks() const { return banks_; }
  Size2 shard_in_pages() const { return shard_pages_; }
  int64_t shard_count() const { return shard_count_; }
  /// The pages that a shard really holds, and their logical elements. Not for ND shards.
  Rect shard_pages(int64_t shard) const;
  Rect shard_elements(int64_t shard) const;

 private:
  void compute_shapes();
  void compute_page_bytes(const Chip& chip);
  void interleave(const Chip& chip);
  void shard();
  void cut_nd_shards();
  PageLocation locate_in_nd_shard(int64_t page_row, int64_t page_col) const;

  TensorType type_;
  Faults faults_;
  TensorSizes sizes_;
  int64_t grid_width_;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t slab_rows_ = 0;
  int64_t padded_slab_rows_ = 0;
  int64_t exponent_bytes_ = 0;
  Size2 page_grid_;
  Size2 shard_pages_;
  int64_t shards_across_ = 0;
  int64_t shard_count_ = 0;
  /// One dim that ND shards cut, in pages.
  struct ShardedAxis {
    Divisor by_extent, by_shard;
    /// What a step along it adds to the number of a shard, and to a page's place in its shard.
    int64_t shard_stride, page_stride;
  };
  /// From the height outward.
  std::vector<ShardedAxis> sharded_axes_;
  int64_t pages_of_a_shard_ = 0;
  std::vector<int64_t> banks_;
  // Kernels locate every row that they move.
  Divisor by_cols_, by_slab_rows_, by_page_rows_, by_page_cols_;
  Divisor by_banks_, by_shard_rows_, by_shard_cols_;
};

inline PageLocation TensorSpec::locate_page(int64_t page_row, int64_t page_col) const {
  if (!type_.memory.sharded()) {
    const auto [slot, bank] = by_banks_.divide(page_row * page_grid_.width + page_col);
    return {banks_[bank], slot * sizes_.aligned_page_bytes};
  }
  if (type_.memory.is_nd()) return locate_in_nd_shard(page_row, page_col);
  const auto [down, row] = by_shard_rows_.divide(page_row);
  const auto [across, col] = by_shard_cols_.divide(page_col);
  const int64_t shard = down * shards_across_ + across;
  // A faulty kernel may ask for a page past the last shard. No bank has it, as the sanitizer will
  // say.
  return {shard < std::ssize(banks_) ? banks_[shard] : -1,
          (row * shard_pages_.width + col) * sizes_.aligned_page_bytes};
}

inline ElementLocation TensorSpec::locate(int64_t row, int64_t col) const {
  const auto [page_col, in_page] = by_page_cols_.divide(col);
  if (!type_.tiled()) return {locate_page(row, page_col), in_page};
  const auto [slab, in_slab] = by_slab_rows_.divide(row);
  const auto [page_row, in_tile] = by_page_rows_.divide(slab * padded_slab_rows_ + in_slab);
  return {locate_page(page_row, page_col), index_in_tile(in_tile, in_page)};
}

/// The cores of a shard grid in the order that shards take them.
std::vector<Core> cores_in_shard_order(const MemoryConfig& memory);

/// Addresses and reservations suit both memories, whichever they are in.
inline int64_t address_alignment(const Chip& chip) {
  return std::max(chip.l1_alignment, chip.dram_alignment);
}

}  // namespace tilecheck
