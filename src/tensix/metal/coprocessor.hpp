#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

// A compute kernel's skeleton. Where the answer is false or nothing, the thread must wait and then
// try the same instruction again.

bool serve_compute(LaunchState& launch, Thread& thread);
/// Of Tensix instructions, only those on semaphores do anything.
bool push_tensix_instruction(Thread& thread, uint32_t instruction);

constexpr bool is_mailbox(uint32_t address) { return address - 0xffec'0000 < 0x4000; }
std::optional<Word> read_mailbox(Thread& thread, uint32_t address);
void write_mailbox(Thread& thread, uint32_t address, Word word);

/// Call it when all threads have ended.
void check_coprocessor_at_end(LaunchState& launch, const CoreState& core);

}  // namespace tilecheck::metal
