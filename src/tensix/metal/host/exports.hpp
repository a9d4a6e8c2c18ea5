#pragma once

#include <cstdint>

// What the chip's library offers to the preloaded one, besides the libttsim ABI.
extern "C" {

/// Comes first. `metal_library` is the path of libtt_metal.so.
void tilecheck_chip_prepare(const char* metal_library);

struct TilecheckBuffer {
  bool is_l1;
  bool is_sharded;
  uint64_t address;
  uint64_t bytes_per_bank;
  uint64_t page_bytes;
  uint64_t aligned_page_bytes;
  uint64_t pages;
};
void tilecheck_chip_allocate(const TilecheckBuffer* buffer);
void tilecheck_chip_deallocate(bool is_l1, uint64_t address);
void tilecheck_chip_deallocate_all();
}
