#pragma once

#include <map>
#include <set>
#include <string>

#include "case/validate.hpp"

namespace tilecheck {

/// The coarse facts about one call by which op libraries choose their code paths, such as
/// {"layout", "tile"}. A fact that does not apply is left out.
using Traits = std::map<std::string, std::string>;

/// Files of known failures hold these, so none may change.
inline constexpr auto kTraitNames = std::to_array<std::string_view>(
    {"dtype", "layout", "rank", "input_buffer", "input_memory", "result_buffer", "result_memory",
     "empty", "tile_padding", "unaligned_rows", "uneven_shards", "idle_cores", "col_major",
     "offset_grid", "activations", "mixed_dtypes", "broadcast"});

Names values_of_trait(std::string_view trait);

/// Without a step, those of the last op.
Traits traits_of(const Case& test_case, const Plan& plan, std::optional<size_t> step);

/// For each trait that matters to a failure, the values with which it shows.
using Needs = std::map<std::string, std::set<std::string>>;

bool meets(const Traits& traits, const Needs& needs);

}  // namespace tilecheck
