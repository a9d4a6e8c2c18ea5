#pragma once

#include <functional>
#include <string>
#include <vector>

#include "neuron/kernel/kernel.hpp"
#include "properties/engine/choices.hpp"
#include "properties/engine/world.hpp"

namespace tilecheck {

const World& loop_world();

/// Why the scope has no loop kernels, or nothing if it has.
std::string obstacle_to_kernels(const Scope& scope);

/// A kernel that breaks no rule and no promise, with transforms that may or may not be legal.
Case generate_kernel(Choices& choices, const Scope& scope);

/// Adds statements and loops at the end. They may read any of the kernel's inputs.
void extend_kernel(Choices& choices, const Scope& scope, loops::LoopKernel& kernel);

/// Transforms that fit the nest. Whether they keep its dependences is for the backend to find.
std::vector<loops::Transform> draw_transforms(Choices& choices, const loops::LoopKernel& kernel);

/// Makes most of the loops affine that may be, by brute force. Throws ref::OutOfBounds.
void draw_loop_kinds(Choices& choices, loops::LoopKernel& kernel);

/// Whether a kernel is small enough to run thousands of times.
bool is_fuzzable(const loops::LoopKernel& kernel);

/// A valid, fuzzable neighbour, which may well have faults of its own. A case that has no such
/// kernel gives way to a new one.
Case mutate_kernel(Choices& choices, const Case& test_case);

/// Makes the kernel that it was listed for simpler. The result is tidy, but may be invalid.
using KernelEdit = std::function<void(loops::LoopKernel&)>;

/// Every edit of the nest and of its transforms that is worth trying, the boldest first.
std::vector<KernelEdit> simplifying_edits(const loops::LoopKernel& kernel);

/// Drops the buffers and transforms that nothing needs, and cuts the other buffers down to what
/// their accesses can reach.
void trim(loops::LoopKernel& kernel);

}  // namespace tilecheck
