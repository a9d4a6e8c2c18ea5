#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "case/case.hpp"
#include "properties/engine/choices.hpp"
#include "properties/engine/guide.hpp"
#include "properties/ops/draft.hpp"

/// Whole cases. Each is valid, and uses lifetimes and queues rightly.
namespace tilecheck {

const World& op_world();
std::unique_ptr<Guide> make_op_guide(const Scope& scope, bool shares_time, bool varies);

/// Ops on earlier results and new inputs, with some frees.
Case generate_program(Choices& choices, const Scope& scope);
/// Only allocations and frees.
Case generate_tensors(Choices& choices, const Scope& scope);
/// A lossless op or two, and then their inverses.
Case generate_round_trip(Choices& choices, const Scope& scope);
/// One op called again and again, each time with one thing changed.
Case generate_similar_calls(Choices& choices, const Scope& scope);
/// A program with uploads, downloads and a trace, spread over two queues.
Case generate_queued_program(Choices& choices, const Scope& scope);

/// The ops of the scope that `generate_round_trip` can undo.
std::vector<Op> reversible_ops(const Scope& scope);

/// How many ops its family has.
int64_t family_size(Op op);

// The parts that the mutator shares.
void add_random_op(Draft& draft, const std::vector<Op>& ops);
void add_similar_call(Draft& draft);
/// Changes just one of the things that decide where an element is stored.
void nudge_placement(Choices& choices, const Style& style, TensorType& type);

// As World has them.
std::optional<Case> neighbour_of(Choices& choices, const Scope& scope, const Case& test_case);
std::optional<Case> seed_from(const Case& test_case, const Scope& scope);

/// Whether a case is small enough to run thousands of times.
bool is_fuzzable(const Case& test_case);

/// Shortens the longest extents until the case is fuzzable, if that can be done.
Case scaled_to_fit(Case test_case);

/// A valid, fuzzable neighbour of a valid case that uses lifetimes and queues rightly. A large
/// case is scaled down first, so a model's own shapes can be seeds.
Case mutate(Choices& choices, const Case& test_case);

/// The first case, followed by ops of the second on the first's tensors.
Case cross(Choices& choices, const Case& first, const Case& second);

/// The allocations and frees of a valid case: each op becomes an input of its result's type.
Case tensors_of(const Case& test_case);

/// Changes one number or choice in such a case. The result need not be valid.
OpCase mutate_specs(Choices& choices, const Case& start);

/// `call` is some inputs and one device op. This gives the like, with new data and mostly one other
/// change: an extent, a placement, a dtype, the layout, or the attributes. Nothing if the change
/// leaves no valid case within the scope.
std::optional<Case> vary_call(Choices& choices, const Scope& scope, const Case& call);

/// Both in one case, so that the second meets the first's cached program.
Case one_after_the_other(const Case& first, const Case& second);

}  // namespace tilecheck
