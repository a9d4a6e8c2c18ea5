#pragma once

#include "tensix/metal/host/builds.hpp"
#include "tensix/metal/launch.hpp"

namespace tilecheck::metal {

// Reads what TT-Metalium has written into L1, as the firmware would.

/// The folder in the first token of a range, or nothing.
std::string token_in(const Bank& l1, Span range);

/// Also tells the memory how tensors are interleaved.
Firmware read_firmware(const Layout& layout, const Bank& l1, ChipMemory& memory);

/// Of the kernels that the nodes are about to run.
std::set<std::string> folders_of(const Layout& layout, const std::set<Node>& nodes,
                                 ChipMemory& memory);

struct Program {
  std::vector<CorePlan> cores;
  std::set<Build*> builds;
  /// With any of these it cannot run.
  std::vector<Unchecked> unchecked;
};

/// Builds its kernels too.
Program read_program(const Layout& layout, const std::set<Node>& nodes, ChipMemory& memory,
                     Builds& builds);

}  // namespace tilecheck::metal
