#pragma once

#include "case/kernel_run.hpp"
#include "loops/nest.hpp"

namespace tilecheck::loops {

/// A dependence between two instances.
struct Edge {
  Instance earlier;
  Instance later;
  DependenceKind kind;
  Id buffer;
  /// An accumulation builds on a value that was read meanwhile. The edges to and from that read
  /// keep the order.
  bool is_implied = false;
  auto operator<=>(const Edge&) const = default;
};

struct InstanceFacts {
  bool result_is_read = false;
  bool reads_unwritten = false;
  bool accumulates_onto_unwritten = false;
};

struct Analysis {
  /// By their later instance, in program order.
  std::vector<Edge> edges;
  /// By the instance's number.
  std::vector<InstanceFacts> facts;
  /// The first write that a matmul wrongly adds onto, for each such matmul.
  std::map<Id, InstancePair> undefined_accumulations;
};

/// Exact, as it follows every instance through every element. `scopes` says in which loop each
/// buffer is declared.
Analysis analyse(const Nest& nest, const std::vector<Instance>& program_order,
                 const std::vector<Id>& scopes);

/// The same by statement and carrying loop.
Dependences summarise(const Nest& nest, const Analysis& analysis);

}  // namespace tilecheck::loops
