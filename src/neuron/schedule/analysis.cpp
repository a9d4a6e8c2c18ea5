#include "neuron/schedule/analysis.hpp"

#include <algorithm>

#include "neuron/schedule/history.hpp"

namespace tilecheck::loops {
namespace {

constexpr size_t kMostEdges = size_t{1} << 25;

Mode write_mode(const Cursor& cursor) {
  if (!cursor.accumulates()) return Mode::write;
  const Statement& statement = cursor.statement();
  const int way = statement.op == Opcode::matmul ? 0
                                                 : 1 + static_cast<int>(*statement.accumulate) -
                                                       static_cast<int>(Function::add);
  return static_cast<Mode>(static_cast<int>(Mode::first_accumulation) + way);
}

class Analyser {
 public:
  Analyser(const Nest& nest, const std::vector<Instance>& order, const std::vector<Id>& scopes)
      : nest_(nest), order_(order), scopes_(scopes), cursor_(nest), shadows_(scopes.size()) {
    result_.facts.resize(nest.instance_count);
  }

  Analysis run() && {
    for (position_ = 0; position_ < std::ssize(order_); ++position_) {
      const auto first_edge = std::ssize(result_.edges);
      cursor_.move_to(current());
      for (const Operand& operand : cursor_.plan().reads) touch(operand, Mode::read);
      touch(cursor_.plan().dst, write_mode(cursor_));
      drop_repeats(first_edge);
    }
    return std::move(result_);
  }

  void conflicts(const AccessHistory::Touch& earlier) {
    if (earlier.mode == Mode::read) return add(earlier, DependenceKind::anti);
    add(earlier, mode_ == Mode::write ? DependenceKind::output : DependenceKind::flow);
  }

  void follows(const AccessHistory::Touch& last, const AccessHistory::Touch& write) {
    if (mode_ == Mode::write) return;
    if (write.who == kNone) {
      InstanceFacts& facts = result_.facts[nest_.number(current())];
      if (nest_.kernel.buffers[buffer_].data) return;
      if (mode_ != Mode::read && cursor_.statement().continues)
        result_.undefined_accumulations.try_emplace(current().statement, current(), current());
      (mode_ == Mode::read ? facts.reads_unwritten : facts.accumulates_onto_unwritten) = true;
      return;
    }
    if (mode_ == Mode::read) return;
    add(write, last.mode == mode_ ? DependenceKind::reduction : DependenceKind::flow,
        last.mode == Mode::read);
    if (cursor_.statement().op == Opcode::matmul &&
        !can_add_onto(nest_.statement(order_[write.who]).op))
      result_.undefined_accumulations.try_emplace(current().statement, order_[write.who],
                                                  current());
  }

 private:
  struct Shadow {
    int32_t trip = kNone;
    std::vector<AccessHistory::Cell> cells;
  };

  Instance current() const { return order_[position_]; }

  bool can_add_onto(Opcode base) const {
    if (base == Opcode::matmul) return true;
    return cursor_.statement().continues ? profile_of(nest_.kernel.core).has_wide_matmuls
                                         : base == Opcode::clear;
  }

  void touch(const Operand& operand, Mode mode) {
    buffer_ = operand.access->buffer;
    mode_ = mode;
    const Buffer& buffer = nest_.kernel.buffers[buffer_];
    if (buffer.data && !nest_.geometry[buffer_].is_written) return;
    const Geometry& shape = nest_.geometry[buffer_];
    Shadow& shadow = shadows_[buffer_];
    if (const int32_t trip = nest_.trip(current(), scopes_[buffer_]); trip != shadow.trip) {
      shadow.trip = trip;
      shadow.cells.assign(element_count(buffer.shape) * shape.element_bytes / shape.least_bytes, 0);
    }
    history_.begin({position_, mode});
    const int64_t parts = operand.element_bytes / shape.least_bytes;
    cursor_.for_each_row(cursor_.without_repeats(operand), [&](const Progression& row) {
      history_.record(shadow.cells.data(), {row.first * parts, row.stride * parts, row.count},
                      parts, *this);
    });
  }

  void add(const AccessHistory::Touch& earlier, DependenceKind kind, bool is_implied = false) {
    const Edge edge{order_[earlier.who], current(), kind, buffer_, is_implied};
    if (carries_value(kind)) result_.facts[nest_.number(edge.earlier)].result_is_read = true;
    if (result_.edges.size() == kMostEdges) throw TooLarge("it has too many dependences to follow");
    if (result_.edges.empty() || result_.edges.back() != edge) result_.edges.push_back(edge);
  }

  void drop_repeats(std::ptrdiff_t first_edge) {
    std::vector<Edge>& edges = result_.edges;
    std::sort(edges.begin() + first_edge, edges.end());
    edges.erase(std::unique(edges.begin() + first_edge, edges.end()), edges.end());
  }

  const Nest& nest_;
  const std::vector<Instance>& order_;
  const std::vector<Id>& scopes_;
  Cursor cursor_;
  AccessHistory history_;
  std::vector<Shadow> shadows_;
  Analysis result_;
  int32_t position_ = 0;
  Id buffer_ = kNone;
  Mode mode_ = Mode::none;
};

}  // namespace

Analysis analyse(const Nest& nest, const std::vector<Instance>& program_order,
                 const std::vector<Id>& scopes) {
  return Analyser(nest, program_order, scopes).run();
}

Dependences summarise(const Nest& nest, const Analysis& analysis) {
  Dependences dependences;
  for (const auto& [earlier, later, kind, buffer, is_implied] : analysis.edges) {
    dependences.try_emplace(
        {kind, buffer, earlier.statement, later.statement, nest.carrier(earlier, later)}, earlier,
        later);
  }
  return dependences;
}

}  // namespace tilecheck::loops
