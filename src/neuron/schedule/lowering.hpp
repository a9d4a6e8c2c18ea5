#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "neuron/schedule/memory_map.hpp"

namespace tilecheck::loops {

/// The four engines in the order of Engine, then the DMA queues. Each runs its own instructions
/// one after another.
inline constexpr size_t kStreams = 8;
inline constexpr size_t kFirstQueue = static_cast<size_t>(Engine::dma);

/// For each stream, the position of an instruction.
struct StreamPositions : std::array<int32_t, kStreams> {
  StreamPositions() : array() { fill(kNone); }
  void join(const StreamPositions& other) {
    for (size_t i = 0; i < kStreams; ++i) (*this)[i] = std::max((*this)[i], other[i]);
  }
};

struct Instruction {
  Instance instance;
  uint8_t stream = 0;
  /// It does no work, but still waits and signals.
  bool is_deleted = false;
  /// Where its tile holds nothing yet, it overwrites in place of accumulating.
  bool starts_accumulation = false;
  /// It begins once these have signalled their ends.
  StreamPositions waits{};
};

/// A kernel with its schedule and its addresses.
struct Placed {
  const Nest& nest;
  const Schedule& schedule;
  const Analysis& analysis;
  const TileUses& uses;
  const Tiles& tiles;
  const MemoryMap& map;
};

/// Puts each instance on a stream. It waits for the instructions that touch the same addresses,
/// unless its stream's order or another wait sees to that.
std::vector<Instruction> lower(const Placed& placed, const std::vector<int32_t>& elided_copies,
                               const Faults& faults);

std::string stream_name(size_t stream);

}  // namespace tilecheck::loops
