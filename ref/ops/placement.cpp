#include <algorithm>

#include "ref/ops/reference.hpp"

namespace tilecheck::ref {
namespace {

constexpr int64_t kFaceSide = 16;

int64_t bits_of(DType dtype) {
  if (dtype == DType::bfloat4_b) return 4;
  if (dtype == DType::bfloat8_b || dtype == DType::uint8 || dtype == DType::int8) return 8;
  return dtype == DType::bfloat16 || dtype == DType::uint16 ? 16 : 32;
}

int64_t next_multiple(int64_t value, int64_t unit) {
  return value == 0 || value % unit == 0 ? value : value + unit - value % unit;
}

/// A block-float tile starts with a byte for each face row, padded to 16.
int64_t header_bytes(const TensorType& type) {
  return is_block_float(type.dtype)
             ? next_multiple(type.tile.height * type.tile.width / kFaceSide, 16)
             : 0;
}

/// All but the sizes that come from placing pages.
TensorSizes page_sizes(const TensorType& type, const Chip& chip) {
  TensorSizes sizes{.padded_shape = type.shape};
  Shape& padded = sizes.padded_shape;
  if (padded.empty()) padded = {1};
  if (type.tiled()) {
    if (padded.size() == 1) padded = {1, padded[0]};
    padded[padded.size() - 2] = next_multiple(padded[padded.size() - 2], type.tile.height);
    sizes.page_shape = type.tile;
  } else {
    sizes.page_shape = {1, type.memory.sharded() ? type.memory.shard_shape.width : padded.back()};
  }
  padded.back() = next_multiple(padded.back(), sizes.page_shape.width);
  sizes.physical_shape = {1, padded.back()};
  for (size_t axis = 0; axis + 1 < padded.size(); ++axis)
    sizes.physical_shape.height *= padded[axis];
  // tt-metalium gives an empty row-major tensor a page of 32 bits.
  if (!type.tiled() && element_count(type.shape) == 0)
    sizes.page_shape.width = 32 / bits_of(type.dtype);
  sizes.page_bytes = header_bytes(type) +
                     sizes.page_shape.height * sizes.page_shape.width * bits_of(type.dtype) / 8;
  sizes.aligned_page_bytes =
      next_multiple(sizes.page_bytes, chip.alignment(type.memory.buffer_type));
  return sizes;
}

struct Page {
  /// Of its first element, in the physical shape.
  int64_t top;
  int64_t left;
  int64_t bank;
  int64_t offset;
};

/// Deals the pages to the banks in turn. Returns the bytes in the fullest.
template <class Visitor>
int64_t deal_pages(const TensorSizes& sizes, int64_t banks, const Visitor& visit) {
  std::vector<int64_t> filled(banks);
  int64_t bank = 0;
  for (int64_t top = 0; top < sizes.physical_shape.height && sizes.physical_shape.width > 0;
       top += sizes.page_shape.height) {
    for (int64_t left = 0; left < sizes.physical_shape.width; left += sizes.page_shape.width) {
      visit(Page{top, left, bank, filled[bank]});
      filled[bank] += sizes.aligned_page_bytes;
      if (++bank == banks) bank = 0;
    }
  }
  return std::ranges::max(filled);
}

/// Fills a shard's slots row by row, whether or not the tensor reaches them. Returns its bytes.
template <class Visitor>
int64_t fill_shard(const TensorSizes& sizes, Size2 shard, Page first, const Visitor& visit) {
  int64_t offset = 0;
  for (int64_t y = 0; y + sizes.page_shape.height <= shard.height; y += sizes.page_shape.height) {
    for (int64_t x = 0; x + sizes.page_shape.width <= shard.width; x += sizes.page_shape.width) {
      const Page page{first.top + y, first.left + x, first.bank, offset};
      if (page.top < sizes.physical_shape.height && page.left < sizes.physical_shape.width)
        visit(page);
      offset += sizes.aligned_page_bytes;
    }
  }
  return offset;
}

/// Counts through every index below `ends`, in steps of `steps`, the last dim fastest.
bool advance(Ints& index, const Ints& steps, const Ints& ends) {
  for (size_t axis = index.size(); axis-- > 0; index[axis] = 0) {
    index[axis] += steps[axis];
    if (index[axis] < ends[axis]) return true;
  }
  return false;
}

/// Deals whole shards to the cores in turn. Returns the bytes on the fullest.
template <class Visitor>
int64_t deal_shards(const TensorType& type, const TensorSizes& sizes, const Visitor& visit) {
  if (element_count(type.shape) == 0) return 0;
  Ints shard = type.memory.shard_batch;
  shard.insert(shard.end(), {type.memory.shard_shape.height, type.memory.shard_shape.width});
  Ints whole = sizes.padded_shape;
  if (whole.size() == 1) whole.insert(whole.begin(), 1);
  for (; whole.size() > shard.size(); whole.erase(whole.begin())) whole[1] *= whole[0];
  Ints page(shard.size() - 2, 1);
  page.insert(page.end(), {sizes.page_shape.height, sizes.page_shape.width});

  std::vector<int64_t> filled(type.memory.core_count());
  int64_t core = 0;
  Ints corner(shard.size());
  Ints within(shard.size());
  do {
    do {
      int64_t top = 0;
      bool is_there = true;
      for (size_t axis = 0; axis < shard.size(); ++axis) {
        is_there = is_there && corner[axis] + within[axis] < whole[axis];
        if (axis + 1 < shard.size()) top = top * whole[axis] + corner[axis] + within[axis];
      }
      if (is_there) visit(Page{top, corner.back() + within.back(), core, filled[core]});
      filled[core] += sizes.aligned_page_bytes;
    } while (advance(within, page, shard));
    if (++core == std::ssize(filled)) core = 0;
  } while (advance(corner, shard, whole));
  return std::ranges::max(filled);
}

template <class Visitor>
int64_t place_pages(const TensorType& type, const Chip& chip, const TensorSizes& sizes,
                    const Visitor& visit) {
  if (!type.memory.sharded())
    return deal_pages(sizes, chip.bank_count(type.memory.buffer_type), visit);
  if (type.memory.is_nd()) return deal_shards(type, sizes, visit);
  const Size2 shard = type.memory.shard_shape;
  if (element_count(type.shape) == 0) return fill_shard(sizes, shard, {}, visit);
  int64_t bytes = 0;
  int64_t number = 0;
  for (int64_t top = 0; top < sizes.physical_shape.height; top += shard.height) {
    for (int64_t left = 0; left < sizes.physical_shape.width; left += shard.width) {
      bytes = std::max(bytes, fill_shard(sizes, shard, {top, left, number++, 0}, visit));
    }
  }
  return bytes;
}

Core core_of_shard(const MemoryConfig& memory, int64_t shard) {
  for (const CoreRange& range : memory.grid) {
    if (shard >= range.columns() * range.rows()) {
      shard -= range.columns() * range.rows();
    } else if (memory.orientation == Orientation::row_major) {
      return {range.x0 + shard % range.columns(), range.y0 + shard / range.columns()};
    } else {
      return {range.x0 + shard / range.rows(), range.y0 + shard % range.rows()};
    }
  }
  return {};
}

/// Counts the elements that a tile stores ahead of one.
int64_t elements_before(Size2 tile, int64_t row, int64_t col) {
  int64_t count = 0;
  for (int64_t top = 0; top < tile.height; top += kFaceSide) {
    for (int64_t left = 0; left < tile.width; left += kFaceSide) {
      for (int64_t y = top; y < std::min(top + kFaceSide, tile.height); ++y, count += kFaceSide) {
        if (y == row && col >= left && col < left + kFaceSide) return count + col - left;
      }
    }
  }
  return count;
}

}  // namespace

TensorSizes sizes_of(const TensorType& type, const Chip& chip) {
  TensorSizes sizes = page_sizes(type, chip);
  int64_t pages = 0;
  sizes.bytes_per_bank = place_pages(type, chip, sizes, [&](const Page& /*page*/) { ++pages; });
  sizes.num_pages = pages;
  sizes.num_device_pages = type.memory.sharded() ? sizes.bytes_per_bank / sizes.aligned_page_bytes *
                                                       type.memory.core_count()
                                                 : pages;
  if (pages > 0) {
    sizes.reserved_bytes_per_bank =
        next_multiple(next_multiple(sizes.bytes_per_bank, chip.l1_alignment), chip.dram_alignment);
  }
  return sizes;
}

ElementPlace place_of(const TensorType& type, const Chip& chip, int64_t position) {
  const TensorSizes sizes = page_sizes(type, chip);
  Ints index = coordinates_of(position, type.shape);
  index.insert(index.begin(), sizes.padded_shape.size() - index.size(), 0);
  int64_t row = 0;
  for (size_t axis = 0; axis + 1 < index.size(); ++axis)
    row = row * sizes.padded_shape[axis] + index[axis];
  const int64_t col = index.back();

  const int64_t height = sizes.page_shape.height;
  const int64_t width = sizes.page_shape.width;
  ElementPlace place;
  place_pages(type, chip, sizes, [&](const Page& page) {
    if (row < page.top || row >= page.top + height || col < page.left || col >= page.left + width)
      return;
    const int64_t before = type.tiled()
                               ? elements_before(type.tile, row - page.top, col - page.left)
                               : col - page.left;
    place.page = page.top / height * (sizes.physical_shape.width / width) + page.left / width;
    place.bank = page.bank;
    place.offset = page.offset + header_bytes(type) + before * bits_of(type.dtype) / 8;
  });
  if (type.memory.sharded()) place.core = core_of_shard(type.memory, place.bank);
  if (!type.memory.sharded() && type.memory.buffer_type == BufferType::dram)
    place.core = {place.bank, 0};
  return place;
}

}  // namespace tilecheck::ref
