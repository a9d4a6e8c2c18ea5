#include "device/host_transfer.hpp"

#include <fmt/format.h>

namespace tilecheck {
namespace {

/// Elements that are neighbours both in the tensor and in memory.
struct Stretch {
  int64_t position;
  int64_t count;
  Bytes page;
  int64_t index;
};

template <class Visitor>
void for_each_stretch(Memory& memory, const Buffer& buffer, const Visitor& visit) {
  const TensorSpec& spec = *buffer.spec;
  if (spec.sizes().num_pages == 0) return;
  const Size2 page_shape = spec.sizes().page_shape;
  const bool tiled = spec.type().tiled();
  for (int64_t row = 0, rows = 0; row < spec.rows(); row += rows) {
    rows = std::min(page_shape.height, spec.slab_rows() - row % spec.slab_rows());
    for (int64_t col = 0; col < spec.cols(); col += page_shape.width) {
      const PageLocation location = spec.locate(row, col).page;
      const Bytes page = memory.at(buffer.type(), location.bank, buffer.address + location.offset);
      const int64_t cols = std::min(page_shape.width, spec.cols() - col);
      const int64_t width = tiled ? kGroup : cols;
      for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < cols; c += width) {
          visit(Stretch{(row + r) * spec.cols() + col + c, std::min(width, cols - c), page,
                        tiled ? spec.index_in_tile(r, c) : 0});
        }
      }
    }
  }
}

Finding unwritten_at(const Buffer& buffer, int64_t position) {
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

void copy_to_device(Memory& memory, const HostTensor& values, const Buffer& buffer) {
  const TensorSpec& spec = *buffer.spec;
  const DType dtype = spec.dtype();
  for_each_stretch(memory, buffer, [&](const Stretch& stretch) {
    const uint32_t* lanes = &values.words[stretch.position];
    const Bytes stored = stretch.page + spec.byte_in_page(stretch.index);
    if (is_block_float(dtype)) {
      const Bytes exponent = stretch.page + stretch.index / kGroup;
      *exponent.data = pack_group(dtype, lanes, stretch.count, stored.data);
      exponent.define(1);
      stored.define(bytes_for(dtype, kGroup));
    } else {
      pack(dtype, lanes, stretch.count, stored.data);
      stored.define(bytes_for(dtype, stretch.count));
    }
  });
}

Download copy_from_device(Memory& memory, const Buffer& buffer) {
  const TensorSpec& spec = *buffer.spec;
  const DType dtype = spec.dtype();
  Download download{{spec.shape(), dtype, std::vector<uint32_t>(spec.rows() * spec.cols())}};
  for_each_stretch(memory, buffer, [&](const Stretch& stretch) {
    const Bytes stored = stretch.page + spec.byte_in_page(stretch.index);
    const bool block_float = is_block_float(dtype);
    const Bytes exponent = block_float ? stretch.page + stretch.index / kGroup : stored;
    if (!stored.all_defined(bytes_for(dtype, block_float ? kGroup : stretch.count)) ||
        *exponent.defined == 0) {
      int64_t good = 0;
      while (!block_float && stored.all_defined(bytes_for(dtype, good + 1))) ++good;
      if (!download.unwritten) download.unwritten = unwritten_at(buffer, stretch.position + good);
    }
    unpack(dtype, stored.data, *exponent.data, 0, 1,
           std::span(download.values.words).subspan(stretch.position, stretch.count));
  });
  return download;
}

}  // namespace tilecheck
