#include "ref/loops/points.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/vectorised.hpp"

namespace tilecheck::ref {
namespace {

using namespace loops;

int64_t python_modulo(int64_t a, int64_t b) { return a % b < 0 ? a % b + b : a % b; }

int64_t value_of_loop(Id loop, const LoopValues& values) {
  return std::ranges::find(values, loop, &LoopValues::value_type::first)->second;
}

int64_t at_origin(const Index& index, const LoopValues& values);

int64_t at_origin(const Term& term, const LoopValues& values) {
  Ints x;
  for (const Index& argument : term.arguments) x.push_back(at_origin(argument, values));
  switch (term.kind) {
    case Term::Kind::loop: return value_of_loop(term.id, values);
    case Term::Kind::lane: return 0;
    case Term::Kind::product: return x[0] * x[1];
    case Term::Kind::quotient: return (x[0] - python_modulo(x[0], x[1])) / x[1];
    case Term::Kind::remainder: return python_modulo(x[0], x[1]);
    case Term::Kind::min: return std::min(x[0], x[1]);
    case Term::Kind::max: return std::max(x[0], x[1]);
    default: return x[1 + python_modulo(x[0], std::ssize(x) - 1)];
  }
}

int64_t at_origin(const Index& index, const LoopValues& values) {
  int64_t total = index.constant;
  for (const Term& term : index.terms) total += term.scale * at_origin(term, values);
  return total;
}

void add_matmul_elements(const LoopKernel& kernel, Instance instance, Footprint& footprint) {
  const Statement& statement = kernel.statements[instance.statement];
  const size_t first_moving = statement.first_moving_lane();
  std::vector<Id> moving_lanes = lanes_between(first_moving - 1, statement.grid.size());
  moving_lanes[0] = 0;
  const Points stationary(kernel, instance, footprint.values, lanes_between(0, first_moving));
  const Points moving(kernel, instance, footprint.values, moving_lanes);
  const Points result(kernel, instance, footprint.values, lanes_between(1, statement.grid.size()));
  footprint.reads.resize(2);
  if (stationary.size() == 0 || moving.size() == 0) return;
  footprint.reads[0] = stationary.elements_of(statement.src[0].access);
  footprint.reads[1] = moving.elements_of(statement.src[1].access);
  footprint.writes = result.elements_of(statement.dst);
  footprint.depth = Points(kernel, instance, footprint.values, {0}).size();
}

}  // namespace

LoopValues loop_values(const LoopKernel& kernel, Instance instance) {
  LoopValues values;
  int64_t rest = instance.iteration;
  for (Id id = kernel.statements[instance.statement].loop; id != kNone;
       id = kernel.loops[id].parent) {
    values.emplace_back(id, rest % kernel.loops[id].extent);
    rest /= kernel.loops[id].extent;
  }
  return values;
}

int64_t trip_through(const LoopKernel& kernel, Id loop, const LoopValues& values) {
  if (loop == kNone) return 0;
  return trip_through(kernel, kernel.loops[loop].parent, values) * kernel.loops[loop].extent +
         value_of_loop(loop, values);
}

std::vector<Id> lanes_between(size_t begin, size_t end) {
  std::vector<Id> lanes(end - begin);
  std::iota(lanes.begin(), lanes.end(), static_cast<Id>(begin));
  return lanes;
}

Points::Points(const LoopKernel& kernel, Instance instance, const LoopValues& values,
               std::vector<Id> lanes)
    : kernel_(kernel),
      instance_(instance),
      values_(values),
      grid_(kernel.statements[instance.statement].grid),
      lanes_(std::move(lanes)) {
  const auto is_other_lane = [&](const Term& term) {
    return term.kind == Term::Kind::lane && std::ranges::count(lanes_, term.id) == 0;
  };
  for (const Index& condition : kernel.statements[instance.statement].mask) {
    const Plane plane = plane_of(condition);
    if (std::ranges::any_of(condition.terms, is_other_lane) || range_of(plane).first >= 0) continue;
    const Ints margins = everywhere(plane);
    kept_.resize(margins.size(), true);
    for (size_t i = 0; i < margins.size(); ++i) kept_[i] = kept_[i] && margins[i] >= 0;
  }
}

size_t Points::size() const {
  if (!kept_.empty()) return std::count(kept_.begin(), kept_.end(), true);
  size_t count = 1;
  for (const Id lane : lanes_) count *= grid_[lane];
  return count;
}

Ints Points::values_of(const Index& index) const { return where_unmasked(plane_of(index)); }

Ints Points::elements_of(const Access& access) const {
  const Shape& shape = kernel_.shape_of(access);
  const Statement& statement = kernel_.statements[instance_.statement];
  const Access* indirect = statement.op == Opcode::scatter ? &statement.dst : nullptr;
  if (statement.op == Opcode::gather) indirect = &statement.src[0].access;
  Plane element;
  int64_t weight = 1;
  for (size_t dim = shape.size(); dim-- > 0; weight *= shape[dim]) {
    const Plane index = plane_of(access.indices[dim]);
    const bool is_moved_later =
        &access == indirect && std::cmp_equal(dim, statement.indirection.dim);
    if (const auto [low, high] = range_of(index);
        (low < 0 || high >= shape[dim]) && !is_moved_later) {
      for (const int64_t value : where_unmasked(index)) {
        if (value < 0 || value >= shape[dim]) throw OutOfBounds{instance_, &access, dim, value};
      }
    }
    element.origin += weight * index.origin;
    for (const Id lane : lanes_) element.steps.at(lane) += weight * index.steps.at(lane);
  }
  return where_unmasked(element);
}

Points::Plane Points::plane_of(const Index& index) const {
  Plane plane{at_origin(index, values_)};
  for (const Id lane : lanes_) plane.steps.at(lane) = index.lane_scale(lane);
  return plane;
}

std::pair<int64_t, int64_t> Points::range_of(const Plane& plane) const {
  std::pair range{plane.origin, plane.origin};
  for (const Id lane : lanes_) {
    const int64_t reach = plane.steps.at(lane) * (grid_[lane] - 1);
    (reach < 0 ? range.first : range.second) += reach;
  }
  return range;
}

Ints Points::everywhere(const Plane& plane) const {
  size_t count = 1;
  for (const Id lane : lanes_) count *= grid_[lane];
  // From the last lane outward, each step along a lane repeats all that is listed so far.
  Ints values(count, plane.origin);
  size_t listed = 1;
  for (size_t i = lanes_.size(); i-- > 0; listed *= grid_[lanes_[i]]) {
    vectorised(
        [all = values.data(), listed, step = plane.steps.at(lanes_[i]), extent = grid_[lanes_[i]]] {
          for (int64_t at = 1; at < extent; ++at) {
            for (size_t j = 0; j < listed; ++j) all[at * listed + j] = all[j] + at * step;
          }
        });
  }
  return values;
}

Ints Points::where_unmasked(const Plane& plane) const {
  Ints values = everywhere(plane);
  if (kept_.empty()) return values;
  size_t count = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (kept_[i]) values[count++] = values[i];
  }
  values.resize(count);
  return values;
}

Footprint footprint_of(const LoopKernel& kernel, Instance instance) {
  const Statement& statement = kernel.statements[instance.statement];
  Footprint footprint{loop_values(kernel, instance), {}, {}, statement.accumulate.has_value()};
  const auto is_at_0 = [&](Id loop) { return value_of_loop(loop, footprint.values) == 0; };
  if (!statement.over.empty() && std::ranges::all_of(statement.over, is_at_0))
    footprint.accumulates = false;
  if (statement.op == Opcode::matmul) {
    add_matmul_elements(kernel, instance, footprint);
    return footprint;
  }
  const Points points(kernel, instance, footprint.values, lanes_between(0, statement.grid.size()));
  for (const Access* access : statement.reads())
    footprint.reads.push_back(points.elements_of(*access));
  footprint.writes = points.elements_of(statement.dst);
  return footprint;
}

}  // namespace tilecheck::ref
