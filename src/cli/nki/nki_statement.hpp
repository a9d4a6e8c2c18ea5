#pragma once

#include "case/kernel.hpp"

namespace tilecheck::cli {

/// Lines of NKI. An operand is sliced where it can be, and otherwise gets index grids.
std::vector<std::string> nki_statement(const loops::Statement& statement,
                                       const loops::Kernel& kernel);

}  // namespace tilecheck::cli
