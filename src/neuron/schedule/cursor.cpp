#include "neuron/schedule/cursor.hpp"

#include <algorithm>

namespace tilecheck::loops {

void Cursor::move_to(Instance instance) {
  statement_ = &nest_.statement(instance);
  plan_ = &nest_.plans[instance.statement];
  auto rest = static_cast<uint32_t>(instance.iteration);
  for (Id id = statement_->loop; id != kNone; id = nest_.kernel.loops[id].parent) {
    const auto trips = static_cast<uint32_t>(nest_.kernel.loops[id].extent);
    values_[id] = rest % trips;
    rest /= trips;
  }
  condition_origins_.clear();
  for (const Index& condition : statement_->mask)
    condition_origins_.push_back(evaluate(condition, values_));
  index_runs_ = {};
  if (is_indirect(statement_->op)) index_runs_ = nest_.indices->at(instance);
  idle_ = false;
  if (statement_->op == Opcode::matmul && !statement_->mask.empty())
    idle_ = std::ranges::any_of(plan_->groups, [&](LaneSet lanes) { return count(lanes) == 0; });
}

bool Cursor::accumulates() const {
  const std::vector<Id>& over = statement_->over;
  return statement_->accumulate &&
         (over.empty() || std::ranges::any_of(over, [&](Id loop) { return values_[loop] > 0; }));
}

int64_t Cursor::origin(const Operand& operand) const {
  const Shape& shape = nest_.kernel.shape_of(*operand.access);
  int64_t element = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    element = element * shape[dim] + evaluate(operand.access->indices[dim], values_);
  return element;
}

Operand Cursor::without_repeats(Operand operand) const {
  if (!plan_->mask.empty() || !index_runs_.empty()) return operand;
  for (size_t lane = 0; lane < kMostLanes; ++lane) {
    if (operand.strides[lane] == 0) operand.lanes &= ~(1U << lane);
  }
  return operand;
}

int64_t Cursor::count(LaneSet lanes) const {
  int64_t total = 0;
  for_each_row(lanes, 0, {}, [&](const Progression& row) { total += row.count; });
  return total;
}

size_t Cursor::inner_lane(LaneSet lanes) const {
  size_t lane = statement_->grid.size() - 1;
  // A scan's rows are its sequences, however short.
  while (lane > 0 && statement_->op != Opcode::scan && extent(lanes, lane) == 1) --lane;
  return lane;
}

Progression Cursor::unmasked(LaneSet lanes, size_t inner, const LaneScales& point) const {
  int64_t begin = 0;
  int64_t end = extent(lanes, inner);
  for (size_t i = 0; i < plan_->mask.size(); ++i) {
    const Condition& condition = plan_->mask[i];
    if ((condition.lanes & ~lanes) != 0) continue;
    int64_t value = condition_origins_[i];
    for (size_t lane = 0; lane < inner; ++lane) value += point[lane] * condition.scales[lane];
    const int64_t step = condition.scales[inner];
    if (value < 0 && step <= 0) return {0, 0, 0};
    if (value < 0) begin = std::max(begin, (step - 1 - value) / step);
    if (step < 0) end = std::min(end, value / -step + 1);
  }
  return begin < end ? Progression{begin, 0, end - begin} : Progression{0, 0, 0};
}

}  // namespace tilecheck::loops
