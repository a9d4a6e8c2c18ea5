#pragma once

#include <algorithm>

#include "tensix/tensor/tensor_spec.hpp"

namespace tilecheck {

/// Between the rows of a tensor and those that it is stored in, where each slab is padded to whole
/// tiles. The tensor is not empty.
class PaddedRows {
 public:
  explicit PaddedRows(const TensorSpec& spec)
      : slab_(spec.slab_rows()), padded_slab_(extent_from_end(spec.sizes().padded_shape, 2)) {}

  /// How many of the tensor's rows lie above this stored row.
  int64_t logical_above(int64_t stored) const {
    return stored / padded_slab_ * slab_ + std::min(stored % padded_slab_, slab_);
  }

  /// The tensor's elements within a rectangle of the stored matrix.
  Rect logical(const Rect& stored, int64_t cols) const {
    const int64_t row = logical_above(stored.row);
    const int64_t col = std::min(stored.col, cols);
    return {row, logical_above(stored.row_end()) - row, col,
            std::min(stored.col_end(), cols) - col};
  }

 private:
  int64_t slab_;
  int64_t padded_slab_;
};

}  // namespace tilecheck
