#pragma once

#include "ops/accessor.hpp"
#include "ops/view.hpp"

namespace tilecheck {

/// The scratch that `load` needs to fill up to `lanes` lanes from a tensor. It is bounded, and a
/// larger one only saves barriers.
int64_t loader_scratch_bytes(const TensorSpec& source, const Chip& chip, int64_t lanes);

/// Fills the lanes at `destination` with `rect` of the view, row by row, leaving alone those that
/// the view does not supply. It takes any layout and placement.
void load(Kernel& kernel, const Accessor& source, const View& view, const Rect& rect,
          int64_t destination, CbIndex scratch);

}  // namespace tilecheck
