#pragma once

#include "backend/backend.hpp"
#include "faults/faults.hpp"

namespace tilecheck {

struct OpCall;
using OpRunner = std::function<void(const OpCall&)>;

std::unique_ptr<Backend> make_simulator(Faults faults = {});

/// With `runner` in the place of our ops.
std::unique_ptr<Backend> make_simulator(Capabilities offer, OpRunner runner);

}  // namespace tilecheck
