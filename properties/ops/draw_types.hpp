#pragma once

#include <algorithm>
#include <optional>

#include "case/case.hpp"
#include "properties/engine/choices.hpp"
#include "properties/engine/scope.hpp"

/// Chips, shapes, placements and data. All lean toward edges.
namespace tilecheck {

/// How often one case uses each feature, in percent. Drawing these for each case makes cases that
/// pile a feature up, and cases that are free of it.
struct Style {
  int64_t tiled;
  int64_t odd_tiles;
  int64_t in_l1;
  int64_t sharded;
  int64_t edge_values;
  /// Of a tensor taking the same memory layout as the one it is made from.
  int64_t like_input;
  /// Of a further operand having the very type of the first, as most do in a model.
  int64_t like_first;
  /// Of an input being near the limit. Work is split in other ways there.
  int64_t large;
  /// Of an op getting data that shows its mistakes best.
  int64_t telling_data;
  /// Tensors are shaped and placed as a model's are, and not at the edges.
  bool model = false;
};

/// The element count, as if no extent were 0: that must not hide how large the others grow.
inline int64_t bulk_of(const Shape& shape) {
  int64_t bulk = 1;
  for (const int64_t extent : shape) bulk = saturating_multiply(bulk, std::max<int64_t>(extent, 1));
  return bulk;
}

Style draw_style(Choices& choices, const Scope& scope);
DeviceConfig draw_device(Choices& choices, std::optional<Arch> arch);
DType draw_dtype(Choices& choices, DTypeSet allowed);
Size2 draw_tile(Choices& choices, const Style& style);

/// From 1 to `room`, often next to a multiple of a face, a tile or an alignment.
int64_t draw_extent(Choices& choices, int64_t room);
Shape draw_shape(Choices& choices, const Style& style, int64_t rank, int64_t max_elements);

/// A valid placement of that layout, or a block-sharded one where an empty tensor has none.
MemoryConfig draw_memory(Choices& choices, const TensorType& type, const Chip& chip,
                         BufferType buffer_type, MemoryLayout layout);
MemoryLayout draw_sharding(Choices& choices, const Accepted<MemoryLayout>& accepted = {});

Data draw_data(Choices& choices, const Style& style, DType dtype);
Scalar draw_scalar(Choices& choices, DType dtype);

/// Tensors as models have them: whole tiles, many on each core, long rows and tall columns. A real
/// library accepts far more of these, and splits their work in other ways.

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
