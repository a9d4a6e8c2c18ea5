#pragma once

#include "case/case.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {

/// The values that the host hands over for a tensor. Floats are float32, and narrowing them to
/// the dtype is the receiver's job. Stored cases depend on every bit: see docs/case-format.md.
HostTensor host_values(const Data& data, const Shape& shape, DType dtype);

}  // namespace tilecheck
