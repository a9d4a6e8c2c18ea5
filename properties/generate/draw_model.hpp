#pragma once

#include "properties/generate/draw_types.hpp"

/// Tensors as models have them: whole tiles, many on each core, long rows and tall columns. A real
/// library accepts far more of these, and splits their work in other ways.
namespace tilecheck {

Style draw_model_style(Choices& choices);
DType draw_model_dtype(Choices& choices, DTypeSet allowed);

/// Most often whole tiles, and at least two if `room` allows.
int64_t draw_model_extent(Choices& choices, int64_t room);
Shape draw_model_shape(Choices& choices, int64_t rank, int64_t max_elements);

/// Shards of whole tiles or aligned rows, as even as they can be, on a grid at the origin.
MemoryConfig draw_model_shards(Choices& choices, const TensorType& type, const Chip& chip,
                               BufferType buffer_type, MemoryLayout layout);

/// Whether it leaves room in L1 for other operands and for circular buffers.
bool fits_l1_well(const TensorType& type, const Chip& chip);

}  // namespace tilecheck
