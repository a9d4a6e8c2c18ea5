#pragma once

#include "case/validate.hpp"
#include "core/arithmetic_kind.hpp"

namespace tilecheck::cli {

/// All that tilecheck/_export.py needs to write a pytest for "ttnn" or "torch", as a line of JSON:
/// the steps, their types, and the reference's tolerances. The form is internal.
std::string export_brief(const Case& test_case, const Plan& plan, Arithmetic arithmetic,
                         const std::string& name);

}  // namespace tilecheck::cli
