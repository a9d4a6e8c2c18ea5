#pragma once

#include <map>
#include <span>
#include <vector>

#include "faults/faults.hpp"
#include "neuron/kernel/run.hpp"
#include "neuron/schedule/nest.hpp"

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
  /// The first write that a matmul wrongly adds onto, for each such matmul. It is the matmul itself
  /// where nothing was written.
  std::map<Id, InstancePair> undefined_accumulations;
};

/// Exact, as it follows every instance through every element. `scopes` says in which loop each
/// buffer is declared.
Analysis analyse(const Nest& nest, const std::vector<Instance>& program_order,
                 const std::vector<Id>& scopes);

/// The same by statement and carrying loop.
Dependences summarise(const Nest& nest, const Analysis& analysis);

/// What the transforms decide: when each instance is issued, and how each buffer is kept.
struct Schedule {
  std::vector<Instance> order;
  /// For each buffer, the loop in which it is declared, and the addresses that it rotates through.
  std::vector<Id> scopes;
  std::vector<int64_t> copies;
  bool reorders_accumulations = false;
};

/// The kernel as it is written.
Schedule plain_schedule(const LoopKernel& kernel);

/// Applies the transforms that the analysis allows, and tells `run` of the others.
Schedule transformed(const Nest& nest, const Schedule& plain, const Analysis& analysis,
                     std::span<const Transform> transforms, const Faults& faults, KernelRun& run);

}  // namespace tilecheck::loops
