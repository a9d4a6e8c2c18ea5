#pragma once

#include "case/kernel.hpp"

namespace tilecheck {

/// Makes the kernel that it was listed for simpler. The result is tidy, but may be invalid.
using KernelEdit = std::function<void(loops::Kernel&)>;

/// Every edit of the nest and of its transforms that is worth trying, the boldest first.
std::vector<KernelEdit> simplifying_edits(const loops::Kernel& kernel);

/// Drops the buffers and transforms that nothing needs, and cuts the other buffers down to what
/// their accesses can reach.
void trim(loops::Kernel& kernel);

}  // namespace tilecheck
