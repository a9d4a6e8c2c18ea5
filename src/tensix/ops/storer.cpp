#include <algorithm>

#include "tensix/ops/transfer.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

/// Hands out scratch for outgoing bytes, and waits for the writes when it is used up.
class Outbox {
 public:
  Outbox(Kernel& kernel, CbIndex scratch)
      : kernel_(kernel),
        begin_(kernel.scratch_address(scratch)),
        end_(begin_ + kernel.page_bytes(scratch)),
        next_(begin_),
        alignment_(kernel.chip().l1_alignment) {}

  int64_t take(NocAddress destination, int64_t bytes) {
    if (congruent_address(next_, destination.address, alignment_) + bytes > end_) {
      if (!kernel_.has(Fault::scratch_reused_in_flight)) kernel_.write_barrier();
      next_ = begin_;
    }
    const int64_t address = congruent_address(next_, destination.address, alignment_);
    next_ = address + bytes;
    return address;
  }

 private:
  Kernel& kernel_;
  int64_t begin_;
  int64_t end_;
  int64_t next_;
  int64_t alignment_;
};

void pack_tile(const TensorSpec& spec, const uint32_t* lanes, int64_t lanes_per_row,
               const Rect& part, const Window& page) {
  const DType dtype = spec.dtype();
  spec.for_each_face(part, lanes_per_row, [&](const Face& face) {
    const Patch& patch = face.patch;
    std::byte* stored =
        page.put(face.byte, {patch.rows, stored_bytes(dtype, patch.cols), patch.stored_stride});
    pack(dtype, patch, lanes + face.lane, stored,
         is_block_float(dtype) ? page.put(face.exponent_byte, patch.rows) : nullptr);
  });
}

void store_tiles(Kernel& kernel, const Accessor& target, const Rect& rect, const uint32_t* lanes,
                 Outbox& outbox) {
  const TensorSpec& spec = target.spec;
  const Size2 tile = spec.type().tile;
  const int64_t bytes = spec.sizes().page_bytes;
  for_each_tile(rect, tile, [&](const Rect& part) {
    const NocAddress destination = target.at(spec.locate(part.row, part.col).page);
    const int64_t packed = outbox.take(destination, bytes);
    if (part.area() < tile.height * tile.width) kernel.discard_l1(packed, bytes);
    pack_tile(spec, lanes + (part.row - rect.row) * rect.cols + part.col - rect.col, rect.cols,
              part, kernel.write_l1(packed, bytes));
    kernel.noc_write(packed, destination, bytes);
    kernel.spend(conversion_cycles(kernel.chip(), 1, part.area()));
  });
}

void store_rows(Kernel& kernel, const Accessor& target, const Rect& rect, const uint32_t* lanes,
                Outbox& outbox) {
  const TensorSpec& spec = target.spec;
  const DType dtype = spec.dtype();
  const bool rounds = kernel.has(Fault::shard_row_rounded) && spec.type().memory.sharded() &&
                      spec.buffer_type() == BufferType::l1;
  const bool ignores_offset = kernel.has(Fault::write_ignores_row_offset);
  int64_t writes = 0;
  for (int64_t row = rect.row; row < rect.row_end(); ++row) {
    for (int64_t col = rect.col, count = 0; col < rect.col_end(); col += count, lanes += count) {
      const auto [page, index] = spec.locate(row, col);
      count = std::min(spec.sizes().page_shape.width - index, rect.col_end() - col);
      const int64_t bytes = bytes_for(dtype, count);
      const NocAddress destination = target.at(page, spec.byte_in_page(index));
      const int64_t sent = rounds ? bytes_for(dtype, round_up(count, kGroup)) : bytes;
      const int64_t packed = outbox.take(ignores_offset ? target.at(page) : destination, sent);
      pack(dtype, {.cols = count}, lanes, kernel.write_l1(packed, bytes).put(0, bytes), nullptr);
      kernel.noc_write(packed, destination, sent);
      ++writes;
    }
  }
  kernel.spend(conversion_cycles(kernel.chip(), writes, rect.area()));
}

}  // namespace

int64_t storer_scratch_bytes(const TensorSpec& target, const Chip& chip, int64_t lanes) {
  const int64_t largest_write = target.type().tiled() ? target.sizes().page_bytes : 0;
  return std::max(largest_write, bytes_for(target.dtype(), lanes)) + chip.l1_alignment;
}

void store(Kernel& kernel, const Accessor& target, const Rect& rect, int64_t origin,
           CbIndex scratch) {
  const uint32_t* lanes =
      kernel.read_l1(origin, rect.area() * kLaneBytes).get_array<uint32_t>(0, rect.area()).data();
  Outbox outbox(kernel, scratch);
  if (target.spec.type().tiled()) {
    store_tiles(kernel, target, rect, lanes, outbox);
  } else {
    store_rows(kernel, target, rect, lanes, outbox);
  }
  kernel.write_barrier();
}

}  // namespace tilecheck
