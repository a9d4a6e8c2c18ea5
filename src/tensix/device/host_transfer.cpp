#include <fmt/format.h>

#include <algorithm>

#include "tensix/device/device.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

/// Rows of the tensor that lie at even distances in one bank.
struct Region {
  /// Of its first element, in row-major order.
  int64_t position;
  Patch patch;
  Bytes stored;
  /// Block floats have one for each row.
  Bytes exponents;

  ByteRows stored_rows(DType dtype) const {
    return {patch.rows, stored_bytes(dtype, patch.cols), patch.stored_stride};
  }
};

template <class Visitor>
void for_each_region(Memory& memory, const PlacedTensor& buffer, const Visitor& visit) {
  const TensorSpec& spec = *buffer.spec;
  const auto page_at = [&](int64_t row, int64_t col) {
    const PageLocation page = spec.locate(row, col).page;
    return memory.at(buffer.type(), page.bank, buffer.address + page.offset);
  };
  const int64_t cols = spec.cols();
  const int64_t banks = std::ssize(spec.banks());
  if (spec.type().tiled()) {
    for (int64_t slab = 0; slab < spec.rows() && cols > 0; slab += spec.slab_rows()) {
      for_each_tile({slab, spec.slab_rows(), 0, cols}, spec.type().tile, [&](const Rect& part) {
        const Bytes page = page_at(part.row, part.col);
        spec.for_each_face(part, cols, [&](const Face& face) {
          visit(Region{part.row * cols + part.col + face.lane, face.patch, page + face.byte,
                       page + face.exponent_byte});
        });
      });
    }
    return;
  }
  if (spec.type().memory.is_nd()) {
    const int64_t width = spec.sizes().page_shape.width;
    for_each_tile({0, cols > 0 ? spec.rows() : 0, 0, cols}, {1, width}, [&](const Rect& part) {
      visit(Region{part.row * cols + part.col, {1, part.cols}, page_at(part.row, part.col), {}});
    });
    return;
  }
  for (int64_t bank = 0; bank < banks; ++bank) {
    // A bank holds a shard's rows, or else every `banks`-th row.
    const bool sharded = spec.type().memory.sharded();
    const Rect part = sharded ? spec.shard_elements(bank)
                              : Rect{bank, ceil_div(spec.rows() - bank, banks), 0, cols};
    const Patch patch{part.rows, part.cols, spec.sizes().aligned_page_bytes,
                      sharded ? cols : banks * cols};
    visit(Region{part.row * cols + part.col, patch, page_at(part.row, part.col), {}});
  }
}

/// The position of the first element of a region that holds no value, if there is one.
std::optional<int64_t> first_unwritten(const Region& region, DType dtype) {
  const Patch& patch = region.patch;
  const bool block_float = is_block_float(dtype);
  if (region.stored.all_defined(region.stored_rows(dtype)) &&
      (!block_float || region.exponents.all_defined(patch.rows)))
    return std::nullopt;
  for (int64_t row = 0;; ++row) {
    const Bytes stored = region.stored + row * patch.stored_stride;
    for (int64_t col = 0; col < patch.cols; ++col) {
      if (!stored.all_defined(stored_bytes(dtype, col + 1)) ||
          (block_float && !(region.exponents + row).all_defined(1)))
        return region.position + row * patch.lane_stride + col;
    }
  }
}

Finding unwritten_at(const PlacedTensor& buffer, int64_t position) {
  const ElementPlace place = buffer.spec->place_of(position);
  const std::string core = to_text(buffer.type(), place.core);
  return {
      .kind = FindingKind::uninitialised,
      .detail = "result",
      .message = fmt::format("{}{} was never written, or was copied from padding or fresh memory: "
                             "page {}, {}, address {:#x}",
                             buffer.name, to_text(coordinates_of(position, buffer.spec->shape())),
                             place.page, core, buffer.address + place.offset),
      .core = core,
      .buffer = buffer.name,
      .address = buffer.address + place.offset};
}

}  // namespace

void copy_to_device(Memory& memory, const HostTensor& values, const PlacedTensor& buffer) {
  const DType dtype = buffer.spec->dtype();
  for_each_region(memory, buffer, [&](const Region& region) {
    pack(dtype, region.patch, &values.words[region.position], region.stored.data,
         region.exponents.data);
    region.stored.define(region.stored_rows(dtype));
    if (is_block_float(dtype)) region.exponents.define(region.patch.rows);
  });
}

Download copy_from_device(Memory& memory, const PlacedTensor& buffer) {
  const TensorSpec& spec = *buffer.spec;
  const DType dtype = spec.dtype();
  Download download{{spec.shape(), dtype, std::vector<uint32_t>(spec.rows() * spec.cols())}};
  int64_t unwritten = INT64_MAX;
  for_each_region(memory, buffer, [&](const Region& region) {
    unwritten = std::min(unwritten, first_unwritten(region, dtype).value_or(INT64_MAX));
    unpack(dtype, region.patch, region.stored.data, region.exponents.data,
           &download.values.words[region.position]);
  });
  if (unwritten != INT64_MAX) download.unwritten = unwritten_at(buffer, unwritten);
  return download;
}

}  // namespace tilecheck
