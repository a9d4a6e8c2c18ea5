#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

/// Makes the word a signal, if it is none yet.
Signal& signal_at(LaunchState& launch, CoreState& core, uint32_t address);

/// Orders the thread after all that has changed the signal.
void acquire(LaunchState& launch, Thread& thread, const Signal& signal);

/// Call these before a thread stores to a signal, or gives the NoC a change to one. A store that
/// is not ordered with such a change can wipe it out.
void store_to_signal(LaunchState& launch, Thread& thread, Span span, Signal::Change change);
void send_to_signal(LaunchState& launch, const Thread& thread, CoreState& core, uint32_t address,
                    Signal::Change change);

}  // namespace tilecheck::metal
