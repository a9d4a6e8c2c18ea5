#pragma once

#include <cstdint>
#include <vector>

namespace tilecheck {

/// What this thread has run since the last call, of code that was compiled with
/// `-fsanitize-coverage=trace-pc`. There is a number for each block.
std::vector<uint32_t> take_edges();

}  // namespace tilecheck
