#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "case/signature.hpp"
#include "case/whole_units.hpp"
#include "core/error.hpp"

namespace tilecheck {

/// A rule of the format or of an op that a step breaks. `key` is the attribute at fault.
struct BrokenRule : InvalidInput {
  using InvalidInput::InvalidInput;
};

template <class... Args>
[[noreturn]] void reject(const char* key, fmt::format_string<Args...> cause, Args&&... args) {
  throw BrokenRule(key, fmt::format(cause, std::forward<Args>(args)...));
}

// Each check throws BrokenRule.
void check_device(const DeviceConfig& device);
void check_shape(const Shape& shape, const char* key);
void check_dtype(const char* key, DType dtype, DTypeSet allowed, std::string_view taker);
void check_name(const char* key, const std::string& name);
void check_type(const TensorType& type, const Chip& chip);
void check_data(const Data& data, const TensorType& type);
bool is_valid_type(const TensorType& type, const Chip& chip);

/// The matrix that shards must cover: leading dims folded into the height, and whole tiles.
Size2 shardable_size(const TensorType& type);
/// The same for a shard of any rank. It has at least two dims.
Shape shardable_extents(const TensorType& type, size_t rank);
size_t most_shard_rank(const TensorType& type);

struct ShardCut {
  int64_t shards = 1;
  /// Some shard reaches past the tensor's end.
  bool is_uneven = false;
};
/// Of a sharded tensor.
ShardCut cut_of(const TensorType& type);
/// On the fullest.
int64_t shards_on_a_core(const TensorType& type);

/// Checks an `input` or a device op against its inputs, and gives the types of its results, all
/// interleaved in DRAM. `target` is the tensor that "into" names. Throws BrokenRule.
std::vector<TensorType> unplaced_results(const Step& step, InputTypes inputs,
                                         const TensorType* target = nullptr);
/// The same, placed as the step says.
std::vector<TensorType> result_types(const Step& step, InputTypes inputs, const TensorType* target,
                                     const Chip& chip);

/// The first input with values, or the condition if all values are scalars.
const TensorType& first_values(const Step& step, InputTypes inputs);
/// How many positions an op's indices can choose from.
int64_t index_limit(const Step& step, InputTypes inputs);
/// Whether the step's `dim` names the axis. One that is left out names them all.
bool reduces_axis(const Step& step, const Shape& shape, size_t axis);
/// The K of a `matmul` whose first operand has this shape.
int64_t inner_extent(const Step& step, const Shape& a);
/// The first index that a slice takes along an axis, with Python's wrapping and clamping.
int64_t slice_bound(int64_t index, int64_t extent);

}  // namespace tilecheck
