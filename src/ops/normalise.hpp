#pragma once

#include "ops/block_program.hpp"

/// softmax, layer_norm and group_norm each take two programs: one finds two statistics for every
/// set of elements, and one applies them.
namespace tilecheck {

/// A temporary float32 matrix with a row of two for each set.
DeviceTensor allocate_statistics(const OpCall& call, int64_t sets);

/// The second program of a norm. The statistics are the mean and the reciprocal deviation, and
/// `set_of` gives each element's row of them, as a view with the strides of a vector.
void apply_norm(const OpCall& call, const DeviceTensor& statistics,
                const std::function<View()>& set_of);

}  // namespace tilecheck
