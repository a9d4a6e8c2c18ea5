#pragma once

#include <string>
#include <vector>

#include "tensix/metal/host/settings.hpp"

namespace tilecheck {

/// Sets the compiler, the linker and the standard headers. Throws HarnessError saying how to get
/// them.
void find_kernel_tools(metal::Settings& settings);

/// Finds the chip's library and the tools that it builds kernels with. An empty `arch` is Wormhole.
/// Throws InvalidInput for another chip, and HarnessError saying how to get what is missing.
metal::Settings chip_settings(const std::string& arch);

/// A command that runs `command` with tilecheck as its chip.
std::vector<std::string> on_our_chip(const metal::Settings& settings,
                                     const std::vector<std::string>& command);

}  // namespace tilecheck
