#pragma once

#include <string>
#include <vector>

#include "properties/engine/model_calls.hpp"

namespace tilecheck {

/// The cases in and below a folder, each with the memory that it wastes. Throws InvalidInput.
std::vector<ModelCall> read_model_folder(const std::string& folder);

}  // namespace tilecheck
