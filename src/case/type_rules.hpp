#pragma once

#include "case/case.hpp"

/// Each check throws BrokenRule.
namespace tilecheck {

void check_device(const DeviceConfig& device);
void check_shape(const Shape& shape, const char* key);
void check_type(const TensorType& type, const Chip& chip);
void check_data(const Data& data, const TensorType& type);

bool is_valid_type(const TensorType& type, const Chip& chip);

/// The matrix that shards must cover: leading dims folded into the height, and whole tiles.
Size2 shardable_size(const TensorType& type);

}  // namespace tilecheck
