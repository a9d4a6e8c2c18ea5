#pragma once

#include "properties/generate/draw_types.hpp"

namespace tilecheck {

/// Gives the inputs of the op at `index` data that shows its mistakes best, as often as the style
/// says. Ordinary data hides a lost term of a long sum in its rounding.
void choose_telling_data(Choices& choices, const Style& style, Case& test_case, const Plan& plan,
                         size_t index);

}  // namespace tilecheck
