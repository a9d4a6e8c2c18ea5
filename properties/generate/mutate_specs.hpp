#pragma once

#include "case/case.hpp"
#include "properties/generate/choices.hpp"

namespace tilecheck {

/// The allocations and frees of a valid case: each op becomes an input of its result's type.
Case tensors_of(const Case& test_case);

/// Changes one number or choice in such a case. The result need not be valid.
Case mutate_specs(Choices& choices, Case test_case);

}  // namespace tilecheck
