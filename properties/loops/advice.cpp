#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// Each costs a run of the reference.
constexpr size_t kMostDemonstrations = 2;

using Entry = Dependences::value_type;

/// The dependences by the loop that carries them and by their buffer.
class Carried {
 public:
  Carried(const LoopKernel& kernel, const Dependences& dependences)
      : kernel_(kernel),
        binding_(kernel.loops.size()),
        value_carriers_(kernel.buffers.size()),
        reusers_(kernel.buffers.size()),
        tightest_(tightest_scopes(kernel)) {
    for (const Entry& entry : dependences) {
      const Dependence& it = entry.first;
      if (it.carrier == kNone) continue;
      (carries_value(it.kind) ? value_carriers_ : reusers_)[it.buffer].insert(it.carrier);
      if (binds_iterations(kernel, it)) binding_[it.carrier].push_back(&entry);
    }
  }

  /// Those that keep the loop from being affine, flows first.
  const std::vector<const Entry*>& binding(Id loop) const { return binding_[loop]; }

  /// The innermost loop whose iterations reuse the buffer, and in which it could be declared.
  Id better_scope(Id buffer) const {
    if (!kernel_.buffers[buffer].on_chip() || !tightest_[buffer]) return kNone;
    Id best = kNone;
    for (const Id loop : kernel_.nest_of(*tightest_[buffer])) {
      if (value_carriers_[buffer].contains(loop)) break;
      if (reusers_[buffer].contains(loop)) best = loop;
    }
    return best;
  }

  /// Whether declaring the buffer in the loop would do away with all that the loop carries.
  bool frees(Id buffer, Id loop) const {
    return better_scope(buffer) != kNone && kernel_.encloses(loop, better_scope(buffer)) &&
           std::ranges::all_of(binding_[loop],
                               [&](const Entry* it) { return it->first.buffer == buffer; });
  }

 private:
  const LoopKernel& kernel_;
  std::vector<std::vector<const Entry*>> binding_;
  std::vector<std::set<Id>> value_carriers_;
  std::vector<std::set<Id>> reusers_;
  std::vector<std::optional<Id>> tightest_;
};

std::string clash_text(const Entry& entry, const LoopKernel& kernel) {
  const auto& [it, pair] = entry;
  const std::string earlier = instance_name(pair.first, kernel);
  const std::string later = instance_name(pair.second, kernel);
  switch (it.kind) {
    case DependenceKind::flow: return fmt::format("{} uses what {} wrote", later, earlier);
    case DependenceKind::anti: return fmt::format("{} overwrites what {} reads", later, earlier);
    default: return fmt::format("{} writes where {} wrote", later, earlier);
  }
}

/// As if the loop were vectorised: each statement of it runs for all iterations before the next.
std::vector<Instance> lockstep_order(const LoopKernel& kernel, Id loop) {
  const auto loop_of = [&](Instance it) { return kernel.statements[it.statement].loop; };
  const auto is_inside = [&](Instance it) { return kernel.encloses(loop, loop_of(it)); };
  const auto trip = [&](Instance it) {
    return it.iteration / (kernel.trips(loop_of(it)) / kernel.trips(loop));
  };
  // Counts the steps of one iteration, so that inner loops keep their order.
  std::map<int64_t, int64_t> steps;
  std::vector<std::tuple<size_t, int64_t, int64_t, Instance>> keyed;
  std::map<int64_t, size_t> starts;
  for (const Instance it : ref::program_order(kernel)) {
    if (!is_inside(it)) {
      keyed.emplace_back(keyed.size(), 0, 0, it);
      continue;
    }
    const size_t start =
        starts.try_emplace(trip(it) / kernel.loops[loop].extent, keyed.size()).first->second;
    keyed.emplace_back(start, steps[trip(it)]++, trip(it), it);
  }
  std::ranges::sort(keyed);
  std::vector<Instance> order;
  order.reserve(keyed.size());
  for (const auto& entry : keyed) order.push_back(std::get<Instance>(entry));
  return order;
}

std::string demonstration(const LoopKernel& kernel, Id loop, const ref::KernelValues& expected) {
  const auto difference_in = [&](const std::vector<Instance>& order) {
    return first_difference(kernel, expected, ref::interpret(kernel, order));
  };
  if (const auto difference = difference_in(ref::program_order(kernel, loop)))
    return "\nwith the loop run backwards, " + *difference;
  if (const auto difference = difference_in(lockstep_order(kernel, loop)))
    return "\nwith its iterations run side by side, " + *difference;
  return "\nthese inputs give the same values backwards and side by side, but others may not";
}

std::string fix_for(const LoopKernel& kernel, const Carried& carried, Id loop, Id buffer) {
  if (carried.frees(buffer, loop)) {
    return fmt::format("declare {} inside {}", kernel.buffers[buffer].name,
                       loop_name(carried.better_scope(buffer), kernel));
  }
  if (kernel.loops[loop].kind == LoopKind::grid) return "give each program elements of its own";
  return "make it a sequential_range, or give each iteration elements of its own";
}

Finding hoisted_buffer(const LoopKernel& kernel, const Carried& carried, Id id, Id loop) {
  const Buffer& buffer = kernel.buffers[id];
  const bool could_be_affine = kernel.dialect == Dialect::legacy &&
                               kernel.loops[loop].kind == LoopKind::sequential &&
                               carried.frees(id, loop);
  Finding warning = finding_at(
      buffer.source, kernel, FindingKind::hoisted_buffer, "",
      fmt::format(
          "{0} is declared outside {1}, which carries no value in it. Each iteration must wait "
          "for the last to be done with {0}, and compilers have lost that order\n"
          "fix: declare {0} inside the loop{2}",
          buffer.name, loop_name(loop, kernel),
          could_be_affine ? ", which can then be an affine_range" : ""));
  warning.buffer = buffer.name;
  return warning;
}

std::optional<Finding> spill(const LoopKernel& kernel, const Demand& demand, Space space) {
  const int64_t peak = demand.peak.at(static_cast<size_t>(space));
  const int64_t capacity = profile_of(kernel.core).capacity(space);
  if (peak <= capacity || kernel.has_addresses()) return std::nullopt;
  const auto share = [&](size_t id) {
    const auto [tile_bytes, most_live] = demand.buffers[id];
    return kernel.buffers[id].space == space ? tile_bytes * most_live : 0;
  };
  size_t largest = 0;
  for (size_t id = 0; id < kernel.buffers.size(); ++id)
    largest = share(id) > share(largest) ? id : largest;
  const Buffer& buffer = kernel.buffers[largest];
  Finding warning = finding_at(
      buffer.source, kernel, FindingKind::spill, std::string(name_of(space)),
      fmt::format(
          "{} bytes a partition are live at once, and {} has {}, so tiles will spill and the "
          "kernel be slow; the largest share is {}, with {}",
          peak, name_of(space), capacity, buffer.name, share(largest)));
  warning.buffer = buffer.name;
  return warning;
}

}  // namespace

bool binds_iterations(const LoopKernel& kernel, const Dependence& it) {
  // Programs of a launch grid cannot add into one place, as nothing orders them.
  if (kernel.loops[it.carrier].kind == LoopKind::grid) return true;
  if (it.kind == DependenceKind::reduction) return false;
  // A loop_reduce depends on its own first iteration, which overwrites.
  const Statement& statement = kernel.statements[it.later];
  return it.earlier != it.later || std::ranges::count(statement.over, it.carrier) == 0 ||
         std::ranges::count(statement.reads(), it.buffer, &Access::buffer) > 0;
}

std::vector<Finding> broken_promises(const LoopKernel& kernel, const Dependences& dependences,
                                     const ref::KernelValues& expected) {
  const Carried carried(kernel, dependences);
  std::vector<Finding> findings;
  for (Id id = 0; id < std::ssize(kernel.loops); ++id) {
    const Loop& loop = kernel.loops[id];
    if (!promises_independence(loop.kind) || carried.binding(id).empty()) continue;
    const Entry& entry = *carried.binding(id)[0];
    const Dependence& it = entry.first;
    const std::string& buffer = kernel.buffers[it.buffer].name;
    findings
        .emplace_back(finding_at(
            loop.source, kernel, FindingKind::broken_promise, std::string(name_of(it.kind)),
            fmt::format(
                "{} is {}, but carries a dependence on {}: {}{}\nfix: {}", loop_name(id, kernel),
                loop.kind == LoopKind::grid ? "a launch grid" : "an affine_range", buffer,
                clash_text(entry, kernel),
                findings.size() < kMostDemonstrations ? demonstration(kernel, id, expected) : "",
                fix_for(kernel, carried, id, it.buffer))))
        .buffer = buffer;
  }
  return findings;
}

std::vector<Finding> advice(const LoopKernel& kernel, const KernelRun& run) {
  const Carried carried(kernel, run.dependences);
  std::vector<Finding> warnings;
  for (Id id = 0; id < std::ssize(kernel.buffers); ++id) {
    const Id loop = carried.better_scope(id);
    // Under a promise it is a finding, and at a fixed address moving it would change nothing.
    if (loop != kNone && !promises_independence(kernel.loops[loop].kind) &&
        !kernel.buffers[id].address)
      warnings.push_back(hoisted_buffer(kernel, carried, id, loop));
  }
  const bool kinds_matter = kernel.dialect == Dialect::legacy && !kernel.has_addresses();
  for (Id id = 0; kinds_matter && id < std::ssize(kernel.loops); ++id) {
    const Loop& loop = kernel.loops[id];
    if (loop.kind != LoopKind::sequential || loop.extent < 2 || !carried.binding(id).empty())
      continue;
    warnings.push_back(finding_at(
        loop.source, kernel, FindingKind::could_be_affine, "",
        loop_name(id, kernel) + " carries no dependence at these sizes; as an affine_range its "
                                "iterations could overlap"));
  }
  for (const Space space : {Space::sbuf, Space::psum}) {
    if (auto warning = spill(kernel, run.demand, space)) warnings.push_back(std::move(*warning));
  }
  return warnings;
}

}  // namespace tilecheck
