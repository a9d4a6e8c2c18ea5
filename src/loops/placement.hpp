#pragma once

#include "loops/tiles.hpp"

namespace tilecheck::loops {

/// Gives every used tile its storage and its address. What does not fit goes above the capacity,
/// which stands for a spill. Returns the positions of the copies that need not be made.
std::vector<int32_t> place(const Nest& nest, const Schedule& schedule, const Analysis& analysis,
                           const Faults& faults, Tiles& tiles);

}  // namespace tilecheck::loops
