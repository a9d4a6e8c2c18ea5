#pragma once

#include "properties/generate/draft.hpp"

/// Whole cases. Each is valid, and uses lifetimes and queues rightly.
namespace tilecheck {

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

// The parts that the mutator shares.
void add_random_op(Draft& draft, const std::vector<Op>& ops);
void add_similar_call(Draft& draft);

}  // namespace tilecheck
