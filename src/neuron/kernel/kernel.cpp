#include "neuron/kernel/kernel.hpp"

#include <algorithm>
#include <numeric>

#include "case/step.hpp"
#include "neuron/kernel/call.hpp"

namespace tilecheck {

namespace loops {
namespace {

template <class ValueType, class Visitor>
void for_each_value(ValueType& value, const Visitor& visit) {
  visit(value);
  for (ValueType& argument : value.arguments) for_each_value(argument, visit);
}

/// Gives the new id of each loop.
std::vector<Id> sort_loops(LoopKernel& kernel) {
  std::vector<Id> new_ids(kernel.loops.size(), kNone);
  std::vector<Loop> sorted;
  for (const Statement& statement : kernel.statements) {
    for (const Id id : kernel.nest_of(statement.loop)) {
      if (new_ids[id] != kNone) continue;
      new_ids[id] = static_cast<Id>(sorted.size());
      Loop& loop = sorted.emplace_back(kernel.loops[id]);
      if (loop.parent != kNone) loop.parent = new_ids[loop.parent];
    }
  }
  kernel.loops = std::move(sorted);
  return new_ids;
}

void renumber_loops(LoopKernel& kernel, const std::vector<Id>& new_ids) {
  const Replacement renumbered = [&](const Term& term) -> std::optional<Index> {
    if (term.kind != Term::Kind::loop) return std::nullopt;
    return Index::loop(new_ids[term.id]);
  };
  for (Statement& statement : kernel.statements) {
    substitute(statement, renumbered);
    if (statement.loop != kNone) statement.loop = new_ids[statement.loop];
    for (Id& id : statement.over) id = new_ids[id];
  }
  for (Buffer& buffer : kernel.buffers) {
    if (!buffer.address) continue;
    buffer.address = {substituted(buffer.address->offset, renumbered),
                      substituted(buffer.address->partition, renumbered)};
  }
}

void sort_buffers(LoopKernel& kernel, const std::vector<Id>& new_loop_ids) {
  std::vector<Id> kept;
  for (Id id = 0; id < std::ssize(kernel.buffers); ++id) {
    Id& scope = kernel.buffers[id].scope;
    if (scope != kNone && new_loop_ids[scope] == kNone) continue;
    if (scope != kNone) scope = new_loop_ids[scope];
    kept.push_back(id);
  }
  std::ranges::sort(kept, {}, [&](Id id) { return std::pair(kernel.buffers[id].scope, id); });
  std::vector<Id> new_ids(kernel.buffers.size(), kNone);
  std::vector<Buffer> sorted;
  for (const Id id : kept) {
    new_ids[id] = static_cast<Id>(sorted.size());
    sorted.push_back(std::move(kernel.buffers[id]));
  }
  kernel.buffers = std::move(sorted);
  for (Statement& statement : kernel.statements)
    for_each_access(statement, [&](Access& access) { access.buffer = new_ids[access.buffer]; });
}

}  // namespace

bool Access::mentions(Id lane) const {
  return std::ranges::any_of(indices,
                             [&](const Index& index) { return index.lane_scale(lane) != 0; });
}

bool Value::operator==(const Value& other) const {
  return kind == other.kind && access == other.access &&
         std::bit_cast<uint64_t>(number) == std::bit_cast<uint64_t>(other.number) &&
         index == other.index && function == other.function && arguments == other.arguments;
}

std::vector<const Access*> Statement::reads() const {
  std::vector<const Access*> accesses;
  for (const Value& root : src) {
    for_each_value(root, [&](const Value& value) {
      if (value.kind == Value::Kind::access) accesses.push_back(&value.access);
    });
  }
  return accesses;
}

Id Statement::first_moving_lane() const {
  auto lane = static_cast<Id>(grid.size());
  while (lane > 2 && !src[0].access.mentions(lane - 1)) --lane;
  return lane;
}

std::vector<Id> LoopKernel::nest_of(Id loop) const {
  std::vector<Id> nest;
  for (; loop != kNone; loop = loops[loop].parent) nest.push_back(loop);
  std::ranges::reverse(nest);
  return nest;
}

bool LoopKernel::encloses(Id outer, Id inner) const {
  while (inner != outer && inner != kNone) inner = loops[inner].parent;
  return inner == outer;
}

int64_t LoopKernel::trips(Id loop) const {
  int64_t count = 1;
  for (; loop != kNone; loop = loops[loop].parent)
    count = saturating_multiply(count, loops[loop].extent);
  return count;
}

bool LoopKernel::has_addresses() const {
  return std::ranges::any_of(buffers,
                             [](const Buffer& buffer) { return buffer.address.has_value(); });
}

bool LoopKernel::has_several_cores() const {
  return std::ranges::any_of(statements, [](const Statement& it) { return it.core > 0; });
}

Case case_of(LoopKernel kernel, uint64_t timing_seed, std::shared_ptr<const NkiCall> call) {
  return Case(
      std::make_shared<const LoopCase>(LoopCase{std::move(kernel), timing_seed, std::move(call)}));
}

bool same_kernel_and_seed(const LoopCase& first, const LoopCase& second) {
  return first.timing_seed == second.timing_seed && first.kernel == second.kernel &&
         (first.call && second.call ? *first.call == *second.call : first.call == second.call);
}

std::vector<std::optional<Id>> tightest_scopes(const LoopKernel& kernel) {
  std::vector<std::optional<Id>> scopes(kernel.buffers.size());
  for (const Statement& statement : kernel.statements) {
    std::vector<const Access*> accesses = statement.reads();
    accesses.push_back(&statement.dst);
    for (const Access* access : accesses) {
      Id scope = scopes[access->buffer].value_or(statement.loop);
      while (!kernel.encloses(scope, statement.loop)) scope = kernel.loops[scope].parent;
      scopes[access->buffer] = scope;
    }
  }
  return scopes;
}

void for_each_access(Statement& statement, const std::function<void(Access&)>& visit) {
  visit(statement.dst);
  for (Value& root : statement.src) {
    for_each_value(root, [&](Value& value) {
      if (value.kind == Value::Kind::access) visit(value.access);
    });
  }
}

void substitute(Statement& statement, const Replacement& replacement) {
  const auto change = [&](Index& index) { index = substituted(index, replacement); };
  for_each_access(statement,
                  [&](Access& access) { std::ranges::for_each(access.indices, change); });
  std::ranges::for_each(statement.mask, change);
  for (Value& root : statement.src)
    for_each_value(root, [&](Value& value) { change(value.index); });
}

void tidy(LoopKernel& kernel) {
  const std::vector<Id> new_ids = sort_loops(kernel);
  sort_buffers(kernel, new_ids);
  std::vector<Id> unchanged(new_ids.size());
  std::iota(unchanged.begin(), unchanged.end(), 0);
  if (new_ids != unchanged) renumber_loops(kernel, new_ids);
}

DType host_dtype(Type type) {
  switch (type) {
    case Type::bfloat16: return DType::bfloat16;
    case Type::uint32: return DType::uint32;
    case Type::uint16: return DType::uint16;
    case Type::uint8: return DType::uint8;
    default: return is_integer(type) ? DType::int32 : DType::float32;
  }
}

HostTensor host_values(const Buffer& buffer) {
  HostTensor tensor = host_values(buffer.data.value(), buffer.shape, host_dtype(buffer.type));
  const int unused_bits = buffer.type == Type::int8 ? 24 : 16;
  if (buffer.type == Type::int8 || buffer.type == Type::int16) {
    for (uint32_t& word : tensor.words)
      word = static_cast<int32_t>(word << unused_bits) >> unused_bits;
  }
  return tensor;
}

const Profile& profile_of(NeuronCore core) {
  static constexpr std::array<Profile, 3> kProfiles{{{192 << 10, {2.8, 1.12, 1.4, 1.4}},
                                                     {224 << 10, {2.4, 0.96, 1.2, 1.2}},
                                                     {256 << 10, {2.4, 1.2, 1.2, 1.2}, true}}};
  return kProfiles.at(static_cast<size_t>(core));
}

}  // namespace loops
}  // namespace tilecheck

namespace tilecheck::loops {

void walk(const LoopKernel& kernel, const NestVisitor& visitor) {
  std::vector<Id> open;
  const auto go_to = [&](Id loop) {
    for (; !open.empty() && !kernel.encloses(open.back(), loop); open.pop_back())
      visitor.leave(open.back());
    const std::vector<Id> nest = kernel.nest_of(loop);
    while (open.size() < nest.size()) visitor.enter(open.emplace_back(nest[open.size()]));
  };
  for (Id id = 0; id < std::ssize(kernel.statements); ++id) {
    go_to(kernel.statements[id].loop);
    visitor.visit(id);
  }
  go_to(kNone);
}

}  // namespace tilecheck::loops
