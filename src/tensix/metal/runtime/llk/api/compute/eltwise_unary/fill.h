// Filling a tile needs no arithmetic, so a skeleton does it.

#pragma once

#define fill_tile replaced_fill_tile
#define fill_tile_bitcast replaced_fill_tile_bitcast
#define fill_tile_int replaced_fill_tile_int
#include_next "api/compute/eltwise_unary/fill.h"
#undef fill_tile
#undef fill_tile_bitcast
#undef fill_tile_int

namespace ckernel {

template <DataFormat kFormat>
void fill_tile_int(uint32_t tile, uint32_t bits) {
  using namespace tilecheck::metal;
  const auto format = static_cast<uint32_t>(kFormat);
  if (COMPILE_FOR_TRISC == 0) call<Service::fill>(tile, bits, form_of(format, format, true));
}

inline void fill_tile_bitcast(uint32_t tile, uint32_t bits) { fill_tile_int<DataFormat::Float32>(tile, bits); }
inline void fill_tile(uint32_t tile, float value) { fill_tile_bitcast(tile, std::bit_cast<uint32_t>(value)); }

}  // namespace ckernel
