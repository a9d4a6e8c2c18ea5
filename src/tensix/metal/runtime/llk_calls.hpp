// What the unpack and pack threads share.

#pragma once

namespace tilecheck::metal {

inline void note(const char* text) { call<Service::note>(reinterpret_cast<uintptr_t>(text)); }

/// A circular buffer's pointers count in these.
inline constexpr uint32_t kUnitBytes = 16;
inline constexpr uint32_t kTileSide = 32;

inline uint32_t page_bytes(uint32_t buffer) {
  return get_local_cb_interface(buffer).fifo_page_size * kUnitBytes;
}

/// Kernels may point a buffer at other memory.
inline bool points_within(uint32_t buffer, uint32_t pointer) {
  const auto& ring = get_local_cb_interface(buffer);
  return pointer - (ring.fifo_limit - ring.fifo_size) < ring.fifo_size;
}

inline void advance(uint32_t buffer, uint32_t& pointer, uint32_t pages) {
  const auto& ring = get_local_cb_interface(buffer);
  pointer += pages * ring.fifo_page_size;
  if (pointer >= ring.fifo_limit) pointer -= ring.fifo_size;
}

inline uint32_t row_bytes(uint32_t format, uint32_t elements) {
  const auto is = [&](auto... formats) {
    return ((format == static_cast<uint32_t>(formats)) || ...);
  };
  if (is(DataFormat::Float32, DataFormat::Int32, DataFormat::UInt32)) return 4 * elements;
  return is(DataFormat::Float16_b, DataFormat::Float16, DataFormat::UInt16) ? 2 * elements
                                                                            : elements;
}

/// `inside` is the format that the values have within the coprocessor.
inline uint32_t form_of(uint32_t format, uint32_t inside, bool is_whole_tile) {
  const uint32_t kept = !DST_ACCUM_MODE                                     ? 0
                        : inside == static_cast<uint32_t>(DataFormat::Tf32) ? kKeeps19Bits
                        : row_bytes(inside, 1) == 4                         ? kKeeps32Bits
                                                                            : 0;
  return format | kept | (is_whole_tile ? 0 : kOpaque);
}

}  // namespace tilecheck::metal
