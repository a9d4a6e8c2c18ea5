#pragma once

#include "ops/block_program.hpp"

/// Detours that only planted faults take. No sound op calls these.
namespace tilecheck {

/// Downloads the first input, works on the host and uploads the result. Only the counters tell.
void fall_back_to_host(const OpCall& call, const std::function<HostTensor(HostTensor)>& work);

/// Builds a tile on the host, uploads it, repeats it, and hands it to `run` as a second input.
void with_scalar_from_host(const OpCall& call, float scalar,
                           const std::function<void(const OpCall&)>& run);

/// A movement op that converts to another dtype and back on the way.
void move_through(DType detour, const OpCall& call, const std::function<View()>& describe);
ConstLanes round_through(DType detour, DType dtype, ConstLanes in, Lanes out);

/// The call with its first input taken to be as wide as its tiles.
OpCall with_padded_width(OpCall call);

}  // namespace tilecheck
