#pragma once

#include <string>
#include <vector>

#include "tensix/metal/processor.hpp"

namespace tilecheck::metal {

/// The functions of libgcc and libm that compiled kernels may call. No such library comes with
/// Clang for RV32, so each is a service, numbered from Service::first_helper.
std::vector<std::string> helper_names();

/// False if the processor's service is none of them.
bool run_helper(Processor& processor);

}  // namespace tilecheck::metal
