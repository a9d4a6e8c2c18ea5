#pragma once

#include "ops/accessor.hpp"

namespace tilecheck {

/// The scratch that `store` needs for up to `lanes` lanes. It is bounded.
int64_t storer_scratch_bytes(const TensorSpec& target, const Chip& chip, int64_t lanes);

/// Narrows the lanes at `origin` to the target's dtype and writes them to `rect`, which in tile
/// layout must be whole tiles of one slab. The writes have arrived when it returns.
void store(Kernel& kernel, const Accessor& target, const Rect& rect, int64_t origin,
           CbIndex scratch);

}  // namespace tilecheck
