#pragma once

#include "case/kernel.hpp"

namespace tilecheck::cli {

/// The kernel as a function in the legacy NKI dialect, with its transforms as comments.
std::string nki_function(const loops::Kernel& kernel);

/// The same with its imports.
std::string nki_module(const loops::Kernel& kernel);

}  // namespace tilecheck::cli
