#pragma once

#include <string>
#include <vector>

#include "neuron/kernel/kernel.hpp"

namespace tilecheck {

/// The kernel as a function in the legacy NKI dialect, with its transforms as comments.
std::string nki_function(const loops::LoopKernel& kernel);

/// The same with its imports.
std::string nki_module(const loops::LoopKernel& kernel);

/// Lines of NKI. An operand is sliced where it can be, and otherwise gets index grids.
std::vector<std::string> nki_statement(const loops::Statement& statement,
                                       const loops::LoopKernel& kernel);

}  // namespace tilecheck
