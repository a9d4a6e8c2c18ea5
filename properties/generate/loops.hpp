#pragma once

#include "case/kernel.hpp"
#include "properties/generate/choices.hpp"
#include "properties/generate/scope.hpp"

namespace tilecheck {

/// Why the scope has no loop kernels, or nothing if it has.
std::string obstacle_to_kernels(const Scope& scope);

/// A kernel that breaks no rule and no promise, with transforms that may or may not be legal.
Case generate_kernel(Choices& choices, const Scope& scope);

/// Adds statements and loops at the end. They may read any of the kernel's inputs.
void extend_kernel(Choices& choices, const Scope& scope, loops::Kernel& kernel);

/// Transforms that fit the nest. Whether they keep its dependences is for the backend to find.
std::vector<loops::Transform> draw_transforms(Choices& choices, const loops::Kernel& kernel);

/// Makes most of the loops affine that may be, by brute force. Throws ref::OutOfBounds.
void draw_loop_kinds(Choices& choices, loops::Kernel& kernel);

/// Whether a kernel is small enough to run thousands of times.
bool is_fuzzable(const loops::Kernel& kernel);

/// A valid, fuzzable neighbour, which may well have faults of its own. A case that has no such
/// kernel gives way to a new one.
Case mutate_kernel(Choices& choices, const Case& test_case);

}  // namespace tilecheck
