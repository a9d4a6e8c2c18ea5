#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "faults/faults.hpp"
#include "neuron/kernel/kernel.hpp"

namespace tilecheck::loops {

/// Gets a loop's earlier value back from the loops that took its place, and leaves out the
/// iterations in which that is not in [low, high).
struct Binding {
  Id target;
  Id source;
  int64_t low;
  int64_t high;
  int64_t scale = 1;
  int64_t shift = 0;
  Id plus = kNone;
  /// Looked up in place of the arithmetic.
  std::shared_ptr<const Ints> table{};
};

/// A loop, or a statement.
struct LoopNode {
  std::string name{};
  Id variable = kNone;
  int64_t extent = 1;
  std::vector<LoopNode> body{};

  Id statement = kNone;
  /// Undone from the last to the first, they give the values of the kernel's own loops.
  std::vector<Binding> bindings{};
};

/// The nest as the transforms have left it. It knows shapes, and nothing of legality.
class LoopTree {
 public:
  explicit LoopTree(const LoopKernel& kernel);

  /// Changes every loop of that name, as unrolling makes several. Says why if it does not fit.
  std::optional<std::string> apply(const Transform& transform, const Faults& faults);

  std::vector<Instance> order() const;

 private:
  bool apply_within(LoopNode& parent, const Transform& transform, const Faults& faults);
  void split(LoopNode& loop, int64_t factor, const Faults& faults);
  void unroll(LoopNode& loop, int64_t factor);
  void renew_variables(LoopNode& node);

  const LoopKernel* kernel_;
  LoopNode root_;
  Id variable_count_;
};

}  // namespace tilecheck::loops
