#pragma once

#include "core/host_tensor.hpp"
#include "device/buffer.hpp"
#include "device/memory.hpp"

namespace tilecheck {

/// Lays the values out, narrowing them to the buffer's dtype. Padding keeps its garbage.
void copy_to_device(Memory& memory, const HostTensor& values, const Buffer& buffer);

/// Throws DeviceFault if an element holds no value.
HostTensor copy_from_device(Memory& memory, const Buffer& buffer);

}  // namespace tilecheck
