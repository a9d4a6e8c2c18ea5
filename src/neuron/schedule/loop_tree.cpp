#include "neuron/schedule/loop_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "case/whole_units.hpp"
#include "core/random.hpp"
#include "neuron/kernel/kernel.hpp"

namespace tilecheck::loops {
namespace {

constexpr int64_t kMostSteps = 4 * limit::kInstances;
constexpr int64_t kMostUnrolledNodes = 1 << 16;

void bind(LoopNode& node, const Binding& binding) {
  if (node.statement != kNone) node.bindings.push_back(binding);
  for (LoopNode& child : node.body) bind(child, binding);
}

/// Keeps the node to the iterations [low, high) of a loop.
void guard(LoopNode& node, Id variable, int64_t low, int64_t high) {
  bind(node, {variable, variable, low, high});
}

int64_t node_count(const LoopNode& node) {
  int64_t count = 1;
  for (const LoopNode& child : node.body) count += node_count(child);
  return count;
}

int64_t step_count(const LoopNode& node) {
  int64_t count = 1;
  for (const LoopNode& child : node.body)
    count = saturating_add(count, saturating_multiply(node.extent, step_count(child)));
  return count;
}

int64_t clamped(int64_t amount, const LoopNode& loop) {
  return std::min(amount, std::max<int64_t>(loop.extent, 1));
}

void permute(LoopNode& loop, uint64_t seed) {
  // The limits of a run let a loop be this long only inside one that never runs.
  if (loop.extent > limit::kInstances) return;
  Ints table(loop.extent);
  std::iota(table.begin(), table.end(), 0);
  Random random(seed);
  for (size_t i = table.size(); i > 1; --i) std::swap(table[i - 1], table[random.below(i)]);
  bind(loop, {.target = loop.variable,
              .source = loop.variable,
              .low = 0,
              .high = loop.extent,
              .table = std::make_shared<const Ints>(std::move(table))});
}

bool pipeline(LoopNode& loop, int64_t depth, int64_t stage) {
  if (stage >= std::ssize(loop.body)) return false;
  for (int64_t i = 0; i < std::ssize(loop.body); ++i)
    bind(loop.body[i], {loop.variable, loop.variable, 0, loop.extent, 1, i < stage ? 0 : -depth});
  loop.extent += depth;
  return true;
}

bool interchange(LoopNode& outer, const std::string& inner_name) {
  const auto found = std::ranges::find(outer.body, inner_name, &LoopNode::name);
  if (found == outer.body.end() || found->extent == 0) return false;
  LoopNode swapped{found->name, found->variable, found->extent};
  LoopNode inner{outer.name, outer.variable, outer.extent};
  for (auto item = outer.body.begin(); item != outer.body.end(); ++item) {
    if (item == found) {
      std::ranges::move(item->body, std::back_inserter(inner.body));
      continue;
    }
    const int64_t only = item < found ? 0 : swapped.extent - 1;
    guard(*item, swapped.variable, only, only + 1);
    inner.body.push_back(std::move(*item));
  }
  swapped.body.push_back(std::move(inner));
  outer = std::move(swapped);
  return true;
}

bool fuse(std::vector<LoopNode>& siblings, size_t at, const std::string& second_name) {
  if (at + 1 == siblings.size() || siblings[at + 1].name != second_name) return false;
  LoopNode& first = siblings[at];
  LoopNode& second = siblings[at + 1];
  guard(first, first.variable, 0, first.extent);
  bind(second, {second.variable, first.variable, 0, second.extent});
  first.extent = std::max(first.extent, second.extent);
  std::ranges::move(second.body, std::back_inserter(first.body));
  siblings.erase(siblings.begin() + static_cast<std::ptrdiff_t>(at) + 1);
  return true;
}

std::string misfit(const Transform& transform) {
  const std::string loop = "loop " + transform.target;
  switch (transform.kind) {
    case TransformKind::interchange:
      return transform.with + " is not directly inside " + loop + ", or never runs";
    case TransformKind::fuse: return transform.with + " is not directly after " + loop;
    case TransformKind::pipeline: return loop + " has no item for the second stage";
    case TransformKind::unroll: return loop + " is gone, or too large to unroll";
    default: return loop + " is gone";
  }
}

class Emitter {
 public:
  Emitter(const LoopKernel& kernel, Id variable_count) : kernel_(kernel), values_(variable_count) {}

  void emit(const LoopNode& node) {
    if (node.statement != kNone) return emit_statement(node, node.bindings.size());
    for (int64_t i = 0; i < node.extent; ++i) {
      if (node.variable != kNone) values_[node.variable] = i;
      for (const LoopNode& child : node.body) emit(child);
    }
  }

  std::vector<Instance> order;

 private:
  void emit_statement(const LoopNode& node, size_t bindings_left) {
    if (bindings_left == 0) return order.push_back(instance_of(node.statement));
    const Binding& binding = node.bindings[bindings_left - 1];
    const int64_t source = values_[binding.source];
    const int64_t value = binding.table ? (*binding.table)[source]
                                        : binding.scale * source + binding.shift +
                                              (binding.plus == kNone ? 0 : values_[binding.plus]);
    if (value < binding.low || value >= binding.high) return;
    const int64_t saved = std::exchange(values_[binding.target], value);
    emit_statement(node, bindings_left - 1);
    values_[binding.target] = saved;
  }

  Instance instance_of(Id statement) const {
    int64_t iteration = 0;
    int64_t weight = 1;
    for (Id id = kernel_.statements[statement].loop; id != kNone; id = kernel_.loops[id].parent) {
      iteration += weight * values_[id];
      weight *= kernel_.loops[id].extent;
    }
    return {statement, static_cast<int32_t>(iteration)};
  }

  const LoopKernel& kernel_;
  Ints values_;
};

}  // namespace

LoopTree::LoopTree(const LoopKernel& kernel)
    : kernel_(&kernel), variable_count_(static_cast<Id>(kernel.loops.size())) {
  std::vector<LoopNode*> open{&root_};
  const auto enter = [&](Id id) {
    const Loop& loop = kernel.loops[id];
    open.push_back(&open.back()->body.emplace_back(LoopNode{loop.name, id, loop.extent}));
  };
  walk(kernel, {enter, [&](Id id) { open.back()->body.push_back({.statement = id}); },
                [&](Id /*loop*/) { open.pop_back(); }});
}

std::optional<std::string> LoopTree::apply(const Transform& transform, const Faults& faults) {
  if (!apply_within(root_, transform, faults)) return misfit(transform);
  if (step_count(root_) > kMostSteps) return "the nest would grow too large";
  return std::nullopt;
}

std::vector<Instance> LoopTree::order() const {
  Emitter emitter(*kernel_, variable_count_);
  emitter.emit(root_);
  return std::move(emitter.order);
}

bool LoopTree::apply_within(LoopNode& parent, const Transform& transform, const Faults& faults) {
  const auto change = [&](size_t at) {
    LoopNode& loop = parent.body[at];
    const int64_t amount = clamped(transform.amount, loop);
    switch (transform.kind) {
      case TransformKind::interchange: return interchange(loop, transform.with);
      case TransformKind::fuse: return fuse(parent.body, at, transform.with);
      case TransformKind::pipeline: return pipeline(loop, amount, transform.stage);
      case TransformKind::split: split(loop, amount, faults); break;
      case TransformKind::permute: permute(loop, transform.amount); break;
      case TransformKind::unroll:
        if (amount * node_count(root_) > kMostUnrolledNodes) return false;
        unroll(loop, amount);
        break;
      default: bind(loop, {loop.variable, loop.variable, 0, loop.extent, -1, loop.extent - 1});
    }
    return true;
  };
  bool changed = false;
  for (size_t at = 0; at < parent.body.size(); ++at) {
    LoopNode& child = parent.body[at];
    changed |= child.name == transform.target ? change(at) : apply_within(child, transform, faults);
  }
  return changed;
}

void LoopTree::split(LoopNode& loop, int64_t factor, const Faults& faults) {
  LoopNode inner{loop.name + "_inner", variable_count_++, factor, std::move(loop.body)};
  bind(inner, {loop.variable, loop.variable, 0, loop.extent, factor, 0, inner.variable});
  loop.extent = (loop.extent + (faults.has(Fault::split_drops_tail) ? 0 : factor - 1)) / factor;
  loop.body = {};
  loop.body.push_back(std::move(inner));
}

void LoopTree::unroll(LoopNode& loop, int64_t factor) {
  const std::vector<LoopNode> once = std::exchange(loop.body, {});
  for (int64_t copy = 0; copy < factor; ++copy) {
    for (LoopNode item : once) {
      bind(item, {loop.variable, loop.variable, 0, loop.extent, factor, copy});
      renew_variables(item);
      loop.body.push_back(std::move(item));
    }
  }
  loop.extent = ceil_div(loop.extent, factor);
}

/// Copies of a loop may come to lie within each other, so each needs a variable of its own.
void LoopTree::renew_variables(LoopNode& node) {
  if (node.statement != kNone) return;
  for (LoopNode& child : node.body) renew_variables(child);
  bind(node, {node.variable, variable_count_, 0, node.extent});
  node.variable = variable_count_++;
}

}  // namespace tilecheck::loops
