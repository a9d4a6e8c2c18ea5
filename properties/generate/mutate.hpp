#pragma once

#include "case/case.hpp"
#include "properties/generate/choices.hpp"

namespace tilecheck {

/// Whether a case is small enough to run thousands of times.
bool is_fuzzable(const Case& test_case);

/// Shortens the longest extents until the case is fuzzable, if that can be done.
Case scaled_to_fit(Case test_case);

/// A valid, fuzzable neighbour of a valid case that uses lifetimes and queues rightly. A large
/// case is scaled down first, so a model's own shapes can be seeds.
Case mutate(Choices& choices, const Case& test_case);

/// The first case, followed by ops of the second on the first's tensors.
Case cross(Choices& choices, const Case& first, const Case& second);

}  // namespace tilecheck
