#pragma once

#include "properties/generate/choices.hpp"
#include "properties/generate/scope.hpp"

namespace tilecheck {

/// `call` is some inputs and one device op. This gives the like, with new data and mostly one other
/// change: an extent, a placement, a dtype, the layout, or the attributes. Nothing if the change
/// leaves no valid case within the scope.
std::optional<Case> vary_call(Choices& choices, const Scope& scope, const Case& call);

/// Both in one case, so that the second meets the first's cached program.
Case one_after_the_other(Case first, const Case& second);

}  // namespace tilecheck
