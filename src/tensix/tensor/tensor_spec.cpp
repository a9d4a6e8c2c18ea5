#include "tensix/tensor/tensor_spec.hpp"

#include <numeric>

#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

// Both are tt-metalium's.
constexpr int64_t kExponentPadding = 16;
constexpr int64_t kEmptyRowPageBytes = 4;

MemoryConfig bounding_box(MemoryConfig memory) {
  CoreRange box = memory.grid[0];
  for (const CoreRange& range : memory.grid) {
    box = {std::min(box.x0, range.x0), std::min(box.y0, range.y0), std::max(box.x1, range.x1),
           std::max(box.y1, range.y1)};
  }
  memory.grid = {box};
  return memory;
}

}  // namespace

Rect intersection(const Rect& a, const Rect& b) {
  const int64_t row = std::max(a.row, b.row);
  const int64_t col = std::max(a.col, b.col);
  return {row, std::max<int64_t>(std::min(a.row_end(), b.row_end()) - row, 0), col,
          std::max<int64_t>(std::min(a.col_end(), b.col_end()) - col, 0)};
}

std::vector<Core> cores_in_shard_order(const MemoryConfig& memory) {
  std::vector<Core> cores;
  cores.reserve(memory.core_count());
  const bool by_rows = memory.orientation == Orientation::row_major;
  for (const CoreRange& range : memory.grid) {
    for (int64_t outer = 0; outer < (by_rows ? range.rows() : range.columns()); ++outer) {
      for (int64_t inner = 0; inner < (by_rows ? range.columns() : range.rows()); ++inner) {
        cores.push_back(
            {range.x0 + (by_rows ? inner : outer), range.y0 + (by_rows ? outer : inner)});
      }
    }
  }
  return cores;
}

TensorSpec::TensorSpec(TensorType type, const Chip& chip, Faults faults)
    : type_(std::move(type)), faults_(faults), grid_width_(chip.bank_grid(buffer_type()).x) {
  compute_shapes();
  compute_page_bytes(chip);
  if (type_.memory.sharded()) {
    shard();
  } else {
    interleave(chip);
  }
  sizes_.reserved_bytes_per_bank =
      sizes_.num_pages == 0 ? 0 : round_up(sizes_.bytes_per_bank, address_alignment(chip));
}

void TensorSpec::compute_shapes() {
  Shape& padded = sizes_.padded_shape = type_.shape;
  while (padded.size() < (type_.tiled() ? 2 : 1)) padded.insert(padded.begin(), 1);
  const auto leading = [&] { return element_count(std::span(padded).first(padded.size() - 1)); };
  rows_ = leading();
  cols_ = padded.back();
  slab_rows_ = extent_from_end(padded, 2);

  Size2& page = sizes_.page_shape = type_.tile;
  if (!type_.tiled()) page = {1, type_.memory.sharded() ? type_.memory.shard_shape.width : cols_};
  padded_slab_rows_ = round_up(slab_rows_, page.height);
  if (type_.tiled()) padded[padded.size() - 2] = padded_slab_rows_;
  if (cols_ > 0) padded.back() = round_up(cols_, page.width);
  sizes_.physical_shape = {leading(), padded.back()};

  if (!type_.tiled() && rows_ * cols_ == 0) page.width = kEmptyRowPageBytes / bytes_for(dtype(), 1);
  page_grid_ = {sizes_.physical_shape.height / page.height,
                sizes_.physical_shape.width / page.width};
  sizes_.num_pages = page_grid_.height * page_grid_.width;
  by_cols_ = Divisor(cols_);
  by_slab_rows_ = Divisor(slab_rows_);
  by_page_rows_ = Divisor(page.height);
  by_page_cols_ = Divisor(page.width);
}

void TensorSpec::compute_page_bytes(const Chip& chip) {
  const int64_t elements = sizes_.page_shape.height * sizes_.page_shape.width;
  if (is_block_float(dtype())) exponent_bytes_ = round_up(elements / kGroup, kExponentPadding);
  sizes_.page_bytes = byte_in_page(elements);
  sizes_.aligned_page_bytes = round_up(sizes_.page_bytes, chip.alignment(buffer_type()));
}

void TensorSpec::interleave(const Chip& chip) {
  const int64_t count = chip.bank_count(buffer_type());
  sizes_.num_device_pages = sizes_.num_pages;
  sizes_.bytes_per_bank = ceil_div(sizes_.num_pages, count) * sizes_.aligned_page_bytes;
  // L1 bank numbers are shuffled across cores, as on the chip, so that nothing may rely on them.
  int64_t stride = buffer_type() == BufferType::l1 ? count * 5 / 8 + 1 : 1;
  while (std::gcd(stride, count) != 1) ++stride;
  banks_.resize(std::min(count, sizes_.num_pages));
  by_banks_ = Divisor(std::ssize(banks_));
  for (size_t i = 1; i < banks_.size(); ++i) banks_[i] = (banks_[i - 1] + stride) % count;
}

void TensorSpec::shard() {
  const Size2 shape = type_.memory.shard_shape;
  shard_pages_ = {shape.height / sizes_.page_shape.height, shape.width / sizes_.page_shape.width};
  by_shard_rows_ = Divisor(shard_pages_.height);
  by_shard_cols_ = Divisor(shard_pages_.width);
  if (sizes_.num_pages > 0) {
    shards_across_ = ceil_div(page_grid_.width, shard_pages_.width);
    shard_count_ = ceil_div(page_grid_.height, shard_pages_.height) * shards_across_;
  }
  int64_t slots = pages_of_a_shard_ = shard_pages_.height * shard_pages_.width;
  const int64_t core_count = type_.memory.core_count();
  if (type_.memory.is_nd()) {
    cut_nd_shards();
    slots = ceil_div(shard_count_, core_count) * pages_of_a_shard_;
  }
  sizes_.num_device_pages = slots * core_count;
  sizes_.bytes_per_bank = slots * sizes_.aligned_page_bytes;
  if (sizes_.num_pages == 0) return;

  const std::vector<Core> cores = cores_in_shard_order(
      faults_.has(Fault::shards_by_bounding_box) ? bounding_box(type_.memory) : type_.memory);
  banks_.resize(std::min(shard_count_, core_count));
  by_banks_ = Divisor(core_count);
  for (size_t i = 0; i < banks_.size(); ++i) banks_[i] = cores.at(i).y * grid_width_ + cores[i].x;
}

void TensorSpec::cut_nd_shards() {
  const Shape& batch = type_.memory.shard_batch;
  shard_count_ = shards_across_;
  pages_of_a_shard_ = shard_pages_.width;
  int64_t rest = page_grid_.height;
  for (size_t back = 0; back <= batch.size() && shard_count_ > 0; ++back) {
    const int64_t shard = back == 0 ? shard_pages_.height : extent_from_end(batch, back);
    int64_t extent = extent_from_end(sizes_.padded_shape, back + 2);
    if (back == 0) extent /= sizes_.page_shape.height;
    // The shard's first dim runs through all that the tensor has in front of it.
    if (back == batch.size()) extent = rest;
    sharded_axes_.push_back({Divisor(extent), Divisor(shard), shard_count_, pages_of_a_shard_});
    shard_count_ *= ceil_div(extent, shard);
    pages_of_a_shard_ *= shard;
    rest /= extent;
  }
}

PageLocation TensorSpec::locate_in_nd_shard(int64_t page_row, int64_t page_col) const {
  auto [shard, page] = by_shard_cols_.divide(page_col);
  for (const ShardedAxis& axis : sharded_axes_) {
    const auto [outer, index] = axis.by_extent.divide(page_row);
    const auto [piece, within] = axis.by_shard.divide(index);
    shard += piece * axis.shard_stride;
    page += within * axis.page_stride;
    page_row = outer;
  }
  if (page_row > 0 || shard >= shard_count_) return {-1, 0};
  const auto [round, core] = by_banks_.divide(shard);
  return {banks_[core], (round * pages_of_a_shard_ + page) * sizes_.aligned_page_bytes};
}

ElementPlace TensorSpec::place_of(int64_t position) const {
  const int64_t row = position / cols_;
  const int64_t col = position % cols_;
  const auto [page, index] = locate(row, col);
  const int64_t page_row =
      (row / slab_rows_ * padded_slab_rows_ + row % slab_rows_) / sizes_.page_shape.height;
  return {.page = page_row * page_grid_.width + col / sizes_.page_shape.width,
          .bank = std::ranges::find(banks_, page.bank) - banks_.begin(),
          .core = {page.bank % grid_width_, page.bank / grid_width_},
          .offset = page.offset + byte_in_page(index)};
}

Rect TensorSpec::shard_pages(int64_t shard) const {
  const Rect full{shard / shards_across_ * shard_pages_.height, shard_pages_.height,
                  shard % shards_across_ * shard_pages_.width, shard_pages_.width};
  return intersection(full, {0, page_grid_.height, 0, page_grid_.width});
}

Rect TensorSpec::shard_elements(int64_t shard) const {
  const Rect pages = shard_pages(shard);
  const Size2 page = sizes_.page_shape;
  const auto logical_row = [&](int64_t page_row) {
    const int64_t padded_row = page_row * page.height;
    return padded_row / padded_slab_rows_ * slab_rows_ + padded_row % padded_slab_rows_;
  };
  const int64_t row = logical_row(pages.row);
  const int64_t col = pages.col * page.width;
  return {row, logical_row(pages.row_end()) - row, col,
          std::min(pages.cols * page.width, cols_ - col)};
}

}  // namespace tilecheck
