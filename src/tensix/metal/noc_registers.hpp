#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

constexpr bool is_noc_register(uint32_t address) { return address >> 17 == 0xffb2'0000 >> 17; }

/// A counter moves only for a thread that loops on it. So a kernel learns that a transfer is done
/// by a barrier, and never by luck.
Word load_noc_register(LaunchState& launch, Thread& thread, uint32_t address);
void store_noc_register(LaunchState& launch, Thread& thread, uint32_t address, Word word);

/// For a thread that is stuck on this register.
std::string noc_wait_text(uint32_t address);

}  // namespace tilecheck::metal
