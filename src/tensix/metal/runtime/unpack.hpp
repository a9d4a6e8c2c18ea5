// The unpack thread's calls that touch L1.

#pragma once

#include "llk_operands.h"

namespace tilecheck::metal {

inline uint32_t transposition = 0;

inline uint32_t unpack_form(uint32_t buffer) {
  return form_of(unpack_src_format[buffer], unpack_dst_format[buffer],
                 unpack_tile_num_faces[buffer] == 4 && unpack_tile_face_r_dim[buffer] == 16);
}

template <Service kService>
void unpack_at(uint32_t buffer, uint32_t offset, uint32_t bytes, uint32_t form = 0,
               uint32_t stride = 0, uint32_t flags = 0) {
  const uint32_t pointer = get_local_cb_interface(buffer).fifo_rd_ptr;
  call<kService>(buffer, pointer * kUnitBytes + offset, bytes, form, stride, flags,
                 points_within(buffer, pointer));
}

inline void unpack_tile(uint32_t buffer, uint32_t tile, uint32_t flags) {
  unpack_at<Service::unpack>(buffer, tile * page_bytes(buffer), unpack_tile_size[buffer],
                             unpack_form(buffer), 0, flags);
}

inline void unpack_operand(uint32_t buffer, uint32_t tile) {
  unpack_at<Service::unpack_operand>(
      buffer, tile * page_bytes(buffer),
      std::min<uint32_t>(unpack_tile_size[buffer], page_bytes(buffer)));
}

/// `first` counts tiles' widths from the start of the rows.
inline void unpack_rows(uint32_t buffer, uint32_t first, uint32_t tiles, uint32_t tiles_wide,
                        uint32_t dropped_form = 0) {
  const uint32_t row = row_bytes(unpack_src_format[buffer], kTileSide);
  for (uint32_t i = 0; i < tiles; ++i) {
    unpack_at<Service::unpack>(buffer, (first + i) * row, row * unpack_tile_r_dim[buffer],
                               unpack_form(buffer) & ~dropped_form, row * tiles_wide);
  }
}

inline uint32_t tiles_wide = 1;

}  // namespace tilecheck::metal

inline void llk_wait_tiles(int buffer, int32_t pages) {
  tilecheck::metal::call<tilecheck::metal::Service::expect_pages>(buffer, pages);
  const uint16_t popped = get_local_cb_interface(buffer).tiles_acked;
  while (static_cast<uint16_t>(*get_cb_tiles_received_ptr(buffer) - popped) < pages) {
  }
}

inline void llk_pop_tiles(int32_t buffer, int32_t pages, int32_t = 0) {
  auto& ring = get_local_cb_interface(buffer);
  *get_cb_tiles_acked_ptr(buffer) = ring.tiles_acked += pages;
  tilecheck::metal::advance(buffer, ring.fifo_rd_ptr, pages);
}

template <auto...>
void llk_unpack_A_init(uint32_t swaps_faces = 0, uint32_t transposes_faces = 0, auto...) {
  using namespace tilecheck::metal;
  transposition =
      (swaps_faces != 0 ? kSwapFaces : 0) | (transposes_faces != 0 ? kTransposeFaces : 0);
}

template <BroadcastType kBroadcast = BroadcastType::NONE, auto...>
void llk_unpack_A(uint32_t buffer, uint32_t tile, auto...) {
  if (kBroadcast != BroadcastType::NONE) return tilecheck::metal::unpack_operand(buffer, tile);
  tilecheck::metal::unpack_tile(buffer, tile, tilecheck::metal::transposition);
}

template <BroadcastType kBroadcast = BroadcastType::NONE, auto...>
void llk_unpack_A_block(uint32_t buffer, uint32_t first, uint32_t tiles, auto...) {
  for (uint32_t i = 0; i < tiles; ++i) llk_unpack_A<kBroadcast>(buffer, first + i);
}

template <auto...>
void llk_unpack_AB(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, auto...) {
  tilecheck::metal::unpack_operand(a, a_tile);
  tilecheck::metal::unpack_operand(b, b_tile);
}

template <auto...>
void llk_unpack_AB_reduce(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, auto...) {
  llk_unpack_AB(a, b, a_tile, b_tile);
}

template <auto...>
void llk_unpack_AB_matmul(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile,
                          uint32_t columns = 1, uint32_t rows = 1, uint32_t depth = 1) {
  for (uint32_t row = 0; row < rows; ++row)
    tilecheck::metal::unpack_operand(a, a_tile + row * depth);
  for (uint32_t column = 0; column < columns; ++column)
    tilecheck::metal::unpack_operand(b, b_tile + column);
}

inline void llk_unpack_tilize_block(uint32_t buffer, uint32_t tiles, uint32_t first = 0) {
  const uint32_t start = first / tiles * tiles * unpack_tile_r_dim[buffer] + first % tiles;
  tilecheck::metal::unpack_rows(buffer, start, tiles, tiles);
}

inline void llk_unpack_fast_tilize_init(uint32_t, uint32_t tiles_wide, auto...) {
  tilecheck::metal::tiles_wide = tiles_wide;
}

// The fast way keeps 16 bits of a float32.
inline void llk_unpack_fast_tilize_block(uint32_t buffer, uint32_t first, uint32_t tiles,
                                         uint32_t more, auto...) {
  using namespace tilecheck::metal;
#ifdef ARCH_BLACKHOLE
  unpack_rows(buffer, first + more, tiles, tiles_wide, kKeeps32Bits | kKeeps19Bits);
#else
  unpack_rows(buffer, first, tiles * more, tiles_wide, kKeeps32Bits | kKeeps19Bits);
#endif
}

/// Its rows have no fixed shape, so only their start is checked.
template <auto...>
void llk_unpack_tilizeA_B_block(uint32_t a, uint32_t b, uint32_t, uint32_t b_tile, auto...) {
  using namespace tilecheck::metal;
  unpack_at<Service::unpack_operand>(a, 0, kUnitBytes);
  unpack_at<Service::unpack_operand>(b, b_tile * page_bytes(b), kUnitBytes);
}

inline void llk_unpack_untilize(uint32_t buffer, uint32_t tiles) {
  using namespace tilecheck::metal;
  for (uint32_t i = 0; i < tiles; ++i) unpack_tile(buffer, i, 0);
  call<Service::untilize>(tiles);
}

template <auto...>
void llk_unpack_fast_untilize_block(uint32_t buffer, uint32_t first, uint32_t tiles, auto...) {
  for (uint32_t i = 0; i < tiles; ++i) tilecheck::metal::unpack_tile(buffer, first + i, 0);
}
