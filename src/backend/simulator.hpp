#pragma once

#include "backend/backend.hpp"
#include "faults/faults.hpp"

namespace tilecheck {

std::unique_ptr<Backend> make_simulator(Faults faults = {});

}  // namespace tilecheck
