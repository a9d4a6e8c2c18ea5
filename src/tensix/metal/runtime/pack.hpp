// The pack thread's calls that touch L1 or wait for math.

#pragma once

#include "llk_outputs.h"

namespace tilecheck::metal {

/// The packer adds to what L1 holds, or applies a ReLU.
inline bool accumulates = false;
inline bool rectifies = false;
inline uint32_t next_tile_of_row = 0;

inline uint32_t pack_form(uint32_t buffer) {
  const bool is_whole = pack_tile_num_faces[buffer] == 4 && pack_tile_face_r_dim[buffer] == 16;
  return form_of(pack_dst_format[buffer], pack_src_format[buffer],
                 is_whole && !accumulates && !rectifies);
}

template <Service kService>
void pack_at(uint32_t buffer, uint32_t offset, uint32_t bytes, uint32_t source, uint32_t shape = 0,
             uint32_t more_form = 0) {
  const uint32_t pointer = get_local_cb_interface(buffer).fifo_wr_ptr;
  call<kService>(buffer, pointer * kUnitBytes + offset, bytes, pack_form(buffer) | more_form,
                 source, shape, points_within(buffer, pointer));
}

inline void pack_one_tile(uint32_t buffer, uint32_t offset, uint32_t source) {
  pack_at<Service::pack_tile>(buffer, offset, pack_tile_size[buffer], source);
}

/// Packs tiles side by side as rows of `tiles_wide`. The last may be narrower than a tile.
inline void pack_rows(uint32_t buffer, uint32_t offset, uint32_t source, uint32_t tiles,
                      uint32_t row_elements, uint32_t rows, uint32_t columns,
                      uint32_t more_form = 0) {
  const uint32_t format = pack_dst_format[buffer];
  for (uint32_t i = 0; i < tiles; ++i) {
    pack_at<Service::pack_rows>(buffer, offset + row_bytes(format, i * columns),
                                row_bytes(format, row_elements), source + i, rows << 16 | columns,
                                more_form);
  }
}

}  // namespace tilecheck::metal

template <auto...>
void llk_wait_for_free_tiles(int32_t buffer, int32_t pages) {
  const auto& ring = get_local_cb_interface(buffer);
  const uint16_t limit = ring.fifo_num_pages - ring.tiles_received;
  while (static_cast<uint16_t>(limit + *get_cb_tiles_acked_ptr(buffer)) < pages) {
  }
}

template <auto...>
void llk_push_tiles(int32_t buffer, int32_t pages) {
  auto& ring = get_local_cb_interface(buffer);
  ring.fifo_wr_tile_ptr = 0;
  tilecheck::metal::advance(buffer, ring.fifo_wr_ptr, pages);
  *get_cb_tiles_received_ptr(buffer) = ring.tiles_received += pages;
}

namespace ckernel::packer {
inline uint32_t get_packer_dest_offset() { return 0; }
}  // namespace ckernel::packer

inline void llk_packer_wait_for_math_done() {
  tilecheck::metal::call<tilecheck::metal::Service::wait_for_math>();
}

template <auto...>
void llk_pack_dest_section_done() {
  tilecheck::metal::call<tilecheck::metal::Service::release_registers>();
}

template <auto...>
void _llk_pack_dest_section_done_() {
  llk_pack_dest_section_done();
}

inline void llk_pack_reconfig_l1_acc(uint32_t is_on) { tilecheck::metal::accumulates = is_on != 0; }
inline void llk_pack_relu_config(const auto&) { tilecheck::metal::rectifies = true; }

template <bool = false, bool kInAnyOrder = false, auto...>
void llk_pack(uint32_t source, uint32_t buffer, uint32_t tile = 0) {
  using namespace tilecheck::metal;
  auto& ring = get_local_cb_interface(buffer);
  if (kInAnyOrder) return pack_one_tile(buffer, tile * page_bytes(buffer), source);
  pack_one_tile(buffer, ring.fifo_wr_tile_ptr * kUnitBytes, source);
  ring.fifo_wr_tile_ptr += ring.fifo_page_size;
}

template <bool kIs32Bit = false, bool kInAnyOrder = false, auto...>
void llk_matmul_pack(uint32_t first, uint32_t buffer, uint32_t tiles, uint32_t tile = 0) {
  for (uint32_t i = 0; i < tiles; ++i) llk_pack<kIs32Bit, kInAnyOrder>(first + i, buffer, tile);
}

inline void llk_pack_fast_tilize_block(uint32_t first, uint32_t buffer, uint32_t tile,
                                       uint32_t tiles, uint32_t times = 1) {
  for (uint32_t i = 0; i < tiles * times; ++i) llk_pack<false, true>(first + i, buffer, tile + i);
}

inline void llk_pack_fast_tilize_row_begin(uint32_t, uint32_t tile) {
  tilecheck::metal::next_tile_of_row = tile;
}

inline void llk_pack_fast_tilize_row_chunk(uint32_t first, uint32_t buffer, uint32_t tiles) {
  llk_pack_fast_tilize_block(first, buffer, tilecheck::metal::next_tile_of_row, tiles);
  tilecheck::metal::next_tile_of_row += tiles;
}

/// As releases before 0.81 have it, with the tile's shape among the arguments.
template <uint32_t kTiles = 8, uint32_t kTilesWide = kTiles, bool kDiagonal = false,
          bool kNarrow = false, uint32_t kColumns = 32, uint32_t kFirst = 0, bool kDense = false>
void llk_pack_untilize(uint32_t tiles_high, uint32_t buffer, uint32_t face_rows, uint32_t faces,
                       uint32_t block, uint32_t first) {
  using namespace tilecheck::metal;
  const uint32_t rows = faces > 2 ? 2 * face_rows : face_rows;
  const uint32_t width = faces > 1 ? kTileSide : kTileSide / 2;
  const uint32_t columns = kNarrow ? kColumns : width;
  const uint32_t more_form = kDiagonal || kDense || faces != 4 || face_rows != 16 ? kOpaque : 0;
  for (uint32_t i = 0; i < tiles_high; ++i) {
    const uint32_t offset = row_bytes(pack_dst_format[buffer], block * kTiles * width) +
                            i * kTilesWide * page_bytes(buffer);
    pack_rows(buffer, offset, kFirst + first + i * kTiles, kTiles, kTilesWide * columns, rows,
              columns, more_form);
  }
}

template <auto... kForm>
void llk_pack_untilize(uint32_t tiles_high, uint32_t buffer, uint32_t block = 0,
                       uint32_t first = 0) {
  llk_pack_untilize<kForm...>(tiles_high, buffer, pack_tile_face_r_dim[buffer],
                              pack_tile_num_faces[buffer], block, first);
}

template <auto... kForm>
void llk_pack_untilize(uint32_t tiles_high, uint32_t buffer, uint32_t face_rows, uint32_t faces,
                       uint32_t block) {
  llk_pack_untilize<kForm...>(tiles_high, buffer, face_rows, faces, block, 0);
}

template <uint32_t, uint32_t kTilesWide>
void llk_pack_fast_untilize_block_strided(uint32_t buffer, uint32_t tile, uint32_t column,
                                          uint32_t tiles, auto...) {
  using namespace tilecheck::metal;
  const uint32_t offset =
      tile * page_bytes(buffer) + row_bytes(pack_dst_format[buffer], column * kTileSide);
  pack_rows(buffer, offset, 0, tiles, kTilesWide * kTileSide, kTileSide, kTileSide);
}

template <auto...>
void llk_pack_fast_untilize_block(uint32_t buffer, uint32_t tile, uint32_t tiles) {
  using namespace tilecheck::metal;
  pack_rows(buffer, tile * page_bytes(buffer), 0, tiles, tiles * kTileSide, kTileSide, kTileSide);
}
