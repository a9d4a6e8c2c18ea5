#pragma once

#include "core/finding.hpp"
#include "core/host_tensor.hpp"
#include "device/buffer.hpp"
#include "device/memory.hpp"

namespace tilecheck {

/// Lays the values out, narrowing them to the buffer's dtype. Padding keeps its garbage.
void copy_to_device(Memory& memory, const HostTensor& values, const Buffer& buffer);

struct Download {
  HostTensor values;
  /// Names the first element that holds garbage and not a value.
  std::optional<Finding> unwritten{};
};

Download copy_from_device(Memory& memory, const Buffer& buffer);

}  // namespace tilecheck
