#pragma once

#include "cli/report/html.hpp"
#include "loops/collision.hpp"

namespace tilecheck::cli {

/// A figure with a lane for each engine and DMA queue, around the two instructions, marked A and B.
Html race_timeline(const loops::Kernel& kernel, const loops::Collision& race);

}  // namespace tilecheck::cli
