#pragma once

#include "core/finding.hpp"
#include "ref/ops/reference.hpp"

// What a wrong result says about its cause. Symptoms sort failures, and never excuse one.

namespace tilecheck {

/// Whether each wrong element is a block float that looks rounded to its tile padding's exponent.
bool has_the_exponent_of_padding(const ref::Expected& expected, const HostTensor& got);

/// A block float as it is once its padding is filled with an infinity, which leaves no bits for the
/// elements beside it. Null if that changes nothing.
SharedTensor with_infinite_padding(const HostTensor& tensor);

/// Of a result with another shape or dtype than the right one.
Symptom symptom_of_shape(const HostTensor& right, const HostTensor& got);

}  // namespace tilecheck
