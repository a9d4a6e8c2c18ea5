#pragma once

#include "case/declaration.hpp"

/// The steps of calls that a model has made. docs/models.md has their form.
namespace tilecheck {

/// As `nearest_call`: a recorded call is as its step and its inputs say.
DeclaredCall recorded_call(const Step& step, const std::vector<Shape>& shapes);
/// Whether the call passes the step's "memory" on.
bool takes_result_memory(const Step& step);

/// The keywords that change only how its result is worked out.
std::vector<std::string> options_of(const Step& step);
void drop_option(Step& step, const std::string& name);

/// Takes out of the step the built-in one that other backends run in its place, if it has that.
std::optional<std::string> take_built_in_form(Step& step);

}  // namespace tilecheck
