#include <fmt/format.h>

#include <algorithm>

#include "neuron/kernel/text.hpp"
#include "neuron/schedule/analysis.hpp"
#include "neuron/schedule/loop_tree.hpp"

namespace tilecheck::loops {
namespace {

constexpr int64_t kDefaultCopies = 2;

struct Objection {
  std::string reason;
  std::optional<InstancePair> reversed{};
};

class Scheduler {
 public:
  Scheduler(const Nest& nest, const Schedule& plain, const Analysis& analysis, const Faults& faults)
      : nest_(nest),
        kernel_(nest.kernel),
        plain_(plain),
        faults_(faults),
        tree_(nest.kernel),
        edges_(analysis.edges),
        schedule_(plain) {}

  /// Leaves everything as it was if it objects.
  std::optional<Objection> apply(const Transform& transform) {
    if (!acts_on_buffer(transform.kind)) return reorder(transform);
    const auto buffer =
        static_cast<Id>(std::ranges::find(kernel_.buffers, transform.target, &Buffer::name) -
                        kernel_.buffers.begin());
    if (kernel_.buffers[buffer].is_argument()) return Objection{"it is an argument of the kernel"};
    if (transform.kind == TransformKind::hoist) return hoist(buffer);
    if (transform.kind == TransformKind::sink) return sink(buffer);
    schedule_.copies[buffer] = transform.amount;
    return std::nullopt;
  }

  Schedule finish() && {
    schedule_.reorders_accumulations =
        first_reversed(edges_, schedule_.order, [](DependenceKind kind) {
          return kind == DependenceKind::reduction;
        }).has_value();
    return std::move(schedule_);
  }

 private:
  template <class Filter>
  std::optional<Edge> first_reversed(const std::vector<Edge>& edges,
                                     const std::vector<Instance>& order,
                                     const Filter& binds) const {
    std::vector<int32_t> positions(nest_.instance_count, kNone);
    for (int32_t at = 0; at < std::ssize(order); ++at) positions[nest_.number(order[at])] = at;
    for (const Edge& edge : edges) {
      if (edge.is_implied) continue;
      const int32_t later = positions[nest_.number(edge.later)];
      if (later != kNone && later < positions[nest_.number(edge.earlier)] && binds(edge.kind))
        return edge;
    }
    return std::nullopt;
  }

  std::string describe(const Edge& edge) const {
    return fmt::format("the {} dependence on {} from {} to {}", name_of(edge.kind),
                       kernel_.buffers[edge.buffer].name, instance_name(edge.earlier, kernel_),
                       instance_name(edge.later, kernel_));
  }

  std::optional<Objection> reorder(const Transform& transform) {
    LoopTree tree = tree_;
    if (auto misfit = tree.apply(transform, faults_)) return Objection{std::move(*misfit)};
    std::vector<Instance> order = tree.order();
    const bool skips_anti =
        transform.kind == TransformKind::fuse && faults_.has(Fault::fuse_ignores_anti);
    const auto binds = [&](DependenceKind kind) {
      return kind != DependenceKind::reduction && (kind != DependenceKind::anti || !skips_anti);
    };
    if (const auto edge = first_reversed(edges_, order, binds))
      return Objection{"it would reverse " + describe(*edge), {{edge->earlier, edge->later}}};
    tree_ = std::move(tree);
    schedule_.order = std::move(order);
    return std::nullopt;
  }

  std::optional<Objection> hoist(Id buffer) {
    const Id scope = schedule_.scopes[buffer];
    if (scope == kNone) return Objection{"it is declared at the top already"};
    return redeclare(buffer, kernel_.loops[scope].parent);
  }

  std::optional<Objection> sink(Id buffer) {
    const Id scope = schedule_.scopes[buffer];
    Id inner = tightest_scopes(kernel_)[buffer].value_or(scope);
    if (inner == scope) return Objection{"no loop further in holds all its accesses"};
    while (kernel_.loops[inner].parent != scope) inner = kernel_.loops[inner].parent;
    return redeclare(buffer, inner);
  }

  /// Every value must still reach the same readers, and iterations that come to share the buffer
  /// must take turns in the order chosen so far.
  std::optional<Objection> redeclare(Id buffer, Id scope) {
    std::vector<Id> scopes = schedule_.scopes;
    scopes[buffer] = scope;
    std::vector<Edge> edges = analyse(nest_, plain_.order, scopes).edges;
    if (const auto edge = changed_flow(edges_, edges))
      return Objection{"it would make or break " + describe(*edge)};
    const auto binds = [](DependenceKind kind) { return kind != DependenceKind::reduction; };
    if (const auto edge = first_reversed(edges, schedule_.order, binds))
      return Objection{"the order so far would reverse " + describe(*edge)};
    edges_ = std::move(edges);
    schedule_.scopes = std::move(scopes);
    return std::nullopt;
  }

  static std::optional<Edge> changed_flow(std::vector<Edge> before, std::vector<Edge> after) {
    for (std::vector<Edge>* edges : {&before, &after}) {
      std::erase_if(*edges, [](const Edge& edge) { return !carries_value(edge.kind); });
      std::ranges::sort(*edges);
    }
    std::vector<Edge> changed;
    std::ranges::set_symmetric_difference(before, after, std::back_inserter(changed));
    return changed.empty() ? std::nullopt : std::optional(changed[0]);
  }

  const Nest& nest_;
  const LoopKernel& kernel_;
  const Schedule& plain_;
  const Faults& faults_;
  LoopTree tree_;
  /// Under the scopes chosen so far.
  std::vector<Edge> edges_;
  Schedule schedule_;
};

}  // namespace

Schedule plain_schedule(const LoopKernel& kernel) {
  Schedule schedule{LoopTree(kernel).order(), {}, Ints(kernel.buffers.size(), kDefaultCopies)};
  for (const Buffer& buffer : kernel.buffers) schedule.scopes.push_back(buffer.scope);
  return schedule;
}

Schedule transformed(const Nest& nest, const Schedule& plain, const Analysis& analysis,
                     std::span<const Transform> transforms, const Faults& faults, KernelRun& run) {
  if (transforms.empty()) return plain;
  Scheduler scheduler(nest, plain, analysis, faults);
  for (size_t index = 0; index < transforms.size(); ++index) {
    const Transform& transform = transforms[index];
    const std::optional<Objection> objection = scheduler.apply(transform);
    if (!objection) continue;
    run.rejections.push_back({index, objection->reversed});
    const Source source =
        objection->reversed ? nest.statement(objection->reversed->second).source : Source{};
    run.warnings.push_back(finding_at(
        source, nest.kernel, FindingKind::rejected_transform, std::string(name_of(transform.kind)),
        fmt::format("transforms[{}], the {} of {}, is left out: {}", index, name_of(transform.kind),
                    transform.target, objection->reason)));
  }
  return std::move(scheduler).finish();
}

}  // namespace tilecheck::loops
