#pragma once

#include "tensix/device/kernel.hpp"
#include "tensix/ops/view.hpp"

namespace tilecheck {

inline constexpr int64_t kLaneBytes = sizeof(uint32_t);

/// A tensor as a kernel knows it: a spec from compile time and an address from its arguments.
struct Accessor {
  const TensorSpec& spec;
  int64_t address;

  NocAddress at(PageLocation page, int64_t offset = 0) const {
    return {spec.buffer_type(), page.bank, address + page.offset + offset};
  }
};

/// The cost model's charge for packing or unpacking `lanes` in `runs` separate pieces.
inline double conversion_cycles(const Chip& chip, int64_t runs, int64_t lanes) {
  return static_cast<double>(runs) + static_cast<double>(lanes) / chip.lanes_per_cycle;
}

/// The scratch that `load` needs to fill up to `lanes` lanes from a tensor. It is bounded, and a
/// larger one only saves barriers.
int64_t loader_scratch_bytes(const TensorSpec& source, const Chip& chip, int64_t lanes);

/// Fills the lanes at `destination` with `rect` of the view, row by row, leaving alone those that
/// the view does not supply. It takes any layout and placement.
void load(Kernel& kernel, const Accessor& source, const View& view, const Rect& rect,
          int64_t destination, CbIndex scratch);

/// The scratch that `store` needs for up to `lanes` lanes. It is bounded.
int64_t storer_scratch_bytes(const TensorSpec& target, const Chip& chip, int64_t lanes);

/// Narrows the lanes at `origin` to the target's dtype and writes them to `rect`, which in tile
/// layout must be whole tiles of one slab. The writes have arrived when it returns.
void store(Kernel& kernel, const Accessor& target, const Rect& rect, int64_t origin,
           CbIndex scratch);

}  // namespace tilecheck
