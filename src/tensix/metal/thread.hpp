#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

/// Runs a thread until it must wait, has ended, or has run this many more instructions.
void run_thread(LaunchState& launch, Thread& thread, uint64_t instructions);

/// What a parked thread waits for.
std::string wait_text(const LaunchState& launch, const Thread& thread);

}  // namespace tilecheck::metal
