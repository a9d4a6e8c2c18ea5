#pragma once

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

// The one checked path to L1 and DRAM, for processors, the NoC and the coprocessor alike.

/// The buffer that the address was worked out from, if that is known, and otherwise the one that
/// it lies in. So an overrun shows even where it ends up wholly within a neighbour.
Bounds bounds_of(LaunchState& launch, const Thread& thread, const Bank& bank, Word address,
                 bool is_write);

/// A read that has been checked. Kernels often read more than they use, so bytes that are out of
/// bounds or stale are only marked, and count when they are used.
struct CheckedRead {
  const Bank* bank = nullptr;
  uint32_t address = 0;
  uint32_t bytes = 0;
  Span in_bounds{};
  Mark beyond = kKnown;
  uint32_t thread = 0;
  Site site{};

  void copy_to(LaunchState& launch, uint8_t* data, Mark* marks) const;
};

/// With no `access` it is not checked for races.
CheckedRead check_read(LaunchState& launch, Thread& thread, const Bank& bank, Word address,
                       uint32_t bytes, AccessId access);
/// Gives how many of the bytes are in bounds.
uint32_t check_write(LaunchState& launch, Thread& thread, const Bank& bank, Word address,
                     uint32_t bytes, AccessId access);
void check_for_races(LaunchState& launch, Thread& thread, const Bank& bank, Span span,
                     AccessId access);

/// The record of an access that ends with its instruction.
AccessId immediate_access(LaunchState& launch, Thread& thread, AccessKind kind);

Word load_from_l1(LaunchState& launch, Thread& thread, Word address, uint32_t bytes);
void store_to_l1(LaunchState& launch, Thread& thread, Word address, uint32_t bytes, Word word);

}  // namespace tilecheck::metal
