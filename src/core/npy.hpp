#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/host_tensor.hpp"

namespace tilecheck {

struct NpyArray {
  Shape shape;
  /// Row-major, whatever the file's order.
  std::vector<double> values;
};

/// Reads floats, integers and booleans of either byte order. Throws InvalidInput at `place`.
NpyArray parse_npy(std::string_view bytes, const std::string& place);

/// Every float dtype is written as float32, and an integer dtype as itself.
std::string to_npy(const HostTensor& tensor);

}  // namespace tilecheck
