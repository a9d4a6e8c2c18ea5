#pragma once

#include <string>

#include "core/finding.hpp"

/// These unwind out of kernels and ops. The backend catches them and returns them as values.
namespace tilecheck {

struct DeviceFault {
  Finding finding;
};

/// A valid request that the device has no room for.
struct DeviceRefusal {
  std::string reason;
};

}  // namespace tilecheck
