#pragma once

#include "case/stand_in.hpp"
#include "ref/reference.hpp"

namespace tilecheck {

/// Asks a kernel author's reference function for every element of the result.
ref::Expected expected_of(const StandIn& stand_in, const Step& step, ref::Inputs inputs,
                          const TensorType& result);

}  // namespace tilecheck
