#include "neuron/schedule/nest.hpp"

#include <algorithm>

#include "case/whole_units.hpp"

namespace tilecheck::loops {
namespace {

Geometry geometry_of(const Buffer& buffer) {
  const std::span<const int64_t> shape = buffer.shape;
  Geometry geometry{size_of(buffer.type), 1, 1, element_count(shape), 0};
  if (buffer.on_chip()) {
    geometry.blocks = element_count(shape.first(buffer.partition_dim));
    geometry.partitions = shape[buffer.partition_dim];
    geometry.columns = element_count(shape.subspan(buffer.partition_dim + 1));
  }
  geometry.tile_bytes =
      round_up(geometry.columns * geometry.element_bytes, tile_unit(buffer.space));
  return geometry;
}

Engine default_engine(const Statement& statement, const LoopKernel& kernel) {
  const Opcode op = statement.op;
  const Space to = kernel.buffers[statement.dst.buffer].space;
  if (op == Opcode::matmul || op == Opcode::clear) return Engine::tensor;
  if (op == Opcode::transpose && to == Space::psum) return Engine::tensor;
  if (op == Opcode::memset && to == Space::hbm) return Engine::dma;
  const Value& value = statement.src[0];
  if (only_moves(op)) {
    const Space from = kernel.buffers[value.access.buffer].space;
    if (from == Space::hbm || to == Space::hbm) return Engine::dma;
    if (from == Space::psum) return Engine::scalar;
  }
  return op == Opcode::elementwise && value.arguments.size() == 1 ? Engine::scalar : Engine::vector;
}

Operand operand_of(const Access& access, LaneSet lanes, const LoopKernel& kernel) {
  const Type type = kernel.type_of(access);
  const Geometry own = geometry_of(kernel.buffers[access.buffer]);
  Operand operand{
      &access, {}, lanes, type, size_of(type), own.columns * own.element_bytes / size_of(type)};
  const Shape& shape = kernel.shape_of(access);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const LaneScales scales = lane_scales(access.indices[dim]);
    for (size_t lane = 0; lane < kMostLanes; ++lane)
      operand.strides[lane] = operand.strides[lane] * shape[dim] + scales[lane];
  }
  return operand;
}

StatementPlan plan_of(const Statement& statement, const LoopKernel& kernel) {
  const LaneSet all = (1U << statement.grid.size()) - 1;
  StatementPlan plan{statement.engine.value_or(default_engine(statement, kernel)),
                     {},
                     operand_of(statement.dst, all, kernel),
                     {},
                     {},
                     0};
  for (const Access* access : statement.reads())
    plan.reads.push_back(operand_of(*access, all, kernel));
  for (const Index& index : statement.mask) {
    Condition& condition = plan.mask.emplace_back(Condition{lane_scales(index), 0});
    for (size_t lane = 0; lane < kMostLanes; ++lane)
      condition.lanes |= condition.scales[lane] != 0 ? 1U << lane : 0;
  }
  if (is_indirect(statement.op)) {
    Operand& moved = statement.op == Opcode::gather ? plan.reads[0] : plan.dst;
    const std::span<const int64_t> shape = kernel.shape_of(*moved.access);
    moved.index_stride =
        statement.indirection.stride * element_count(shape.subspan(statement.indirection.dim + 1));
    plan.reads[1].holds_indices = true;
  }
  if (statement.op == Opcode::matmul) {
    const LaneSet stationary = (1U << statement.first_moving_lane()) - 1;
    plan.groups = {1, stationary - 1, all - stationary};
    plan.reads[0].lanes = stationary;
    plan.reads[1].lanes = all - plan.groups[1];
    plan.dst.lanes = all - 1;
  }
  return plan;
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

int64_t evaluate(const Term& term, std::span<const int64_t> loops, std::span<const int64_t> lanes) {
  if (term.kind == Term::Kind::loop) return loops[term.id];
  if (term.kind == Term::Kind::lane) return term.id < std::ssize(lanes) ? lanes[term.id] : 0;
  const auto argument = [&](int64_t i) { return evaluate(term.arguments[i], loops, lanes); };
  const int64_t a = argument(0);
  const int64_t b = term.kind == Term::Kind::pick ? std::ssize(term.arguments) - 1 : argument(1);
  switch (term.kind) {
    case Term::Kind::product: return a * b;
    case Term::Kind::quotient: return floor_divide(a, b);
    case Term::Kind::remainder: return a - floor_divide(a, b) * b;
    case Term::Kind::min: return std::min(a, b);
    case Term::Kind::max: return std::max(a, b);
    default: return argument(1 + a - floor_divide(a, b) * b);
  }
}

}  // namespace

Nest::Nest(const LoopKernel& source, const IndexValues* index_values)
    : kernel(source), indices(index_values) {
  for (const Buffer& buffer : kernel.buffers) geometry.push_back(geometry_of(buffer));
  for (const Statement& statement : kernel.statements) {
    plans.emplace_back(plan_of(statement, kernel)).first_instance = instance_count;
    instance_count += static_cast<int32_t>(kernel.trips(statement.loop));
    geometry[statement.dst.buffer].is_written = true;
    const auto note_size = [&](const Operand& operand) {
      int64_t& least = geometry[operand.access->buffer].least_bytes;
      least = std::min(least, operand.element_bytes);
    };
    note_size(plans.back().dst);
    std::ranges::for_each(plans.back().reads, note_size);
  }
}

int32_t Nest::trip(Instance instance, Id scope) const {
  int64_t inner_trips = 1;
  for (Id id = statement(instance).loop; id != scope; id = kernel.loops[id].parent)
    inner_trips *= kernel.loops[id].extent;
  return instance.iteration / static_cast<int32_t>(inner_trips);
}

Id Nest::carrier(Instance a, Instance b) const {
  Id common = statement(a).loop;
  while (!kernel.encloses(common, statement(b).loop)) common = kernel.loops[common].parent;
  Id outermost = kNone;
  for (int64_t x = trip(a, common), y = trip(b, common); x != y;) {
    outermost = common;
    x /= kernel.loops[common].extent;
    y /= kernel.loops[common].extent;
    common = kernel.loops[common].parent;
  }
  return outermost;
}

LaneScales lane_scales(const Index& index) {
  LaneScales scales{};
  for (const Term& term : index.terms) {
    if (term.kind == Term::Kind::lane) scales.at(term.id) = term.scale;
  }
  return scales;
}

int64_t evaluate(const Index& index, std::span<const int64_t> loops,
                 std::span<const int64_t> lanes) {
  int64_t sum = index.constant;
  for (const Term& term : index.terms) sum += term.scale * evaluate(term, loops, lanes);
  return sum;
}

}  // namespace tilecheck::loops
