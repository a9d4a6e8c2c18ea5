// The public C++ API. docs/kernels.md lists the members of the included types that belong to it.
#pragma once

#include "api/declarations.hpp"

namespace tilecheck {

// Inside the library `Step` is another type, which a user's code never sees.
using namespace api;  // NOLINT(google-build-using-namespace)

}  // namespace tilecheck
