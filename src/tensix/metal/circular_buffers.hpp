#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

/// One of the two registers through which a circular buffer's ends talk.
struct CounterRegister {
  uint32_t buffer;
  bool counts_pushes;
};

std::optional<CounterRegister> counter_register_at(const LaunchState& launch, uint32_t address);

/// The registers do not say how many pages a thread waits for. So it is shown one more update each
/// time that it loops, and synchronises with no more than it needed.
uint32_t load_counter(Thread& thread, CounterRegister counter);
void store_counter(LaunchState& launch, Thread& thread, CounterRegister counter, uint32_t value);

/// "waits for pages in circular buffer 0, ..."
std::string counter_wait_text(const Thread& thread, CounterRegister counter);
/// Call it when all threads have ended.
void check_buffers_at_end(LaunchState& launch, const CoreState& core);

}  // namespace tilecheck::metal
