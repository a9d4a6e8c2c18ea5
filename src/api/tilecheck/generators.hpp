// RapidCheck generators for your own properties. docs/kernels.md shows how to use them.
#pragma once

#include "api/generators.hpp"

namespace tilecheck {

using namespace api;  // NOLINT(google-build-using-namespace)

}  // namespace tilecheck
