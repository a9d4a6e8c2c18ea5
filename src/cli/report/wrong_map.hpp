#pragma once

#include <span>

#include "cli/report/html.hpp"
#include "core/finding.hpp"
#include "tensor/tensor_spec.hpp"

namespace tilecheck::cli {

/// A figure of the tensor as it is stored, with its wrong elements over its tile and shard borders.
/// Its size is bounded. Nothing, unless the runs are in order and within the tensor.
Html wrong_map(const std::string& name, const TensorSpec& spec, std::span<const ElementRun> wrong);

}  // namespace tilecheck::cli
