#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "properties/engine/world.hpp"

namespace tilecheck {

/// Files of known failures hold these, so none may change.
inline constexpr auto kTraitNames = std::to_array<std::string_view>(
    {"dtype",         "layout",        "rank",      "input_buffer", "input_memory",
     "result_buffer", "result_memory", "empty",     "tile_padding", "unaligned_rows",
     "uneven_shards", "idle_cores",    "col_major", "offset_grid",  "activations",
     "mixed_dtypes",  "broadcast",     "symptom",   "family",       "mixed_layouts"});
Names values_of_trait(std::string_view trait);

/// Without a step, those of the last op.
Traits traits_of(const Case& test_case, std::optional<size_t> step);
/// With those that are never varied, and serve only to tell failures apart.
Traits failure_traits(const Failure& failure);
/// Cases with some traits changed, the likeliest to matter first.
std::vector<Case> with_other_traits(const Case& test_case);

}  // namespace tilecheck
