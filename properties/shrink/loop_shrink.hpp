#pragma once

#include "properties/shrink/simplifications.hpp"

namespace tilecheck {

/// The nest and its transforms shrink together.
Simplifications kernel_simplifications(const Case& test_case);

}  // namespace tilecheck
