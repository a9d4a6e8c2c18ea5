#include <fmt/format.h>

#include <algorithm>

#include "properties/engine/property.hpp"
#include "properties/loops/generate.hpp"
#include "properties/nki/judge.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

std::string first_of(std::initializer_list<std::string> obstacles) {
  const auto* const found = std::ranges::find_if_not(obstacles, &std::string::empty);
  return found == obstacles.end() ? "" : *found;
}

std::string unless(bool holds, std::string obstacle) { return holds ? "" : std::move(obstacle); }

std::string why_unusable(Op op, const Scope& scope) {
  const std::string name(name_of(op));
  if (!is_device_op(op)) return name + " runs no program";
  if (signature_of(op).declaration) {
    return scope.backend.declared_ops.contains(name)
               ? name + " is declared for no dtype, layout or memory that is left in"
               : scope.backend.name + " has no " + name;
  }

  if (!Capabilities{.op_set = scope.backend.op_set, .ops = scope.backend.ops}.takes(op))
    return scope.backend.name + " has no " + name;
  if (!scope.backend.takes(op)) return name + " needs a memory layout or a dtype that is left out";
  return name + " takes only floats, and no float dtype is left in";
}

std::string for_tensors(const Scope& scope) {
  const Capabilities& backend = scope.backend;
  const auto is_empty = [](const auto& accepted) {
    return accepted.listed && accepted.listed->empty();
  };
  return first_of(
      {unless(!scope.neuron_core, "--arch names a NeuronCore, which runs only loops"),
       unless(!is_empty(backend.layouts) && !is_empty(backend.buffer_types) &&
                  !is_empty(backend.memory_layouts),
              backend.name + " takes none of the layouts or memories that were named")});
}

std::string for_ops(const Scope& scope) {
  if (scope.max_steps == 0) return "--max-steps 0 leaves no room for an op";
  if (!scope.usable_ops().empty()) return for_tensors(scope);
  return scope.ops.empty() ? "no op is left that takes these dtypes and memories"
                           : why_unusable(scope.ops[0], scope);
}

std::string for_no_op(const Scope& scope) {
  return first_of(
      {unless(scope.ops.empty() && !scope.backend.own_op, "it runs no op, so --op leaves it out"),
       for_tensors(scope)});
}

std::string on_the_simulator(const Scope& scope) {
  return unless(!scope.backend.external, "it runs only on the simulator");
}

std::string for_twin_runs(const Scope& scope) {
  return first_of({for_ops(scope), on_the_simulator(scope)});
}

std::string for_our_allocator(const Scope& scope) {
  return first_of({for_no_op(scope), on_the_simulator(scope),
                   unless(!scope.is_filtered(), "it has no tensors for a filter to choose among")});
}

std::string for_two_steps(const Scope& scope) {
  return first_of({for_ops(scope), unless(scope.max_steps > 1, "it needs --max-steps 2 or more")});
}

std::string for_reversible_ops(const Scope& scope) {
  return first_of({for_two_steps(scope),
                   unless(!reversible_ops(scope).empty(), "none of the ops can be undone")});
}

std::string for_commands(const Scope& scope) {
  const auto is_allowed = [&](Op op) { return scope.allows(op); };
  return first_of(
      {for_ops(scope), unless(!scope.usable_built_in_ops().empty(), "it takes no declared op"),
       unless(
           std::ranges::any_of(
               std::array{Op::write, Op::read, Op::wait_for_event, Op::execute_trace}, is_allowed),
           "it needs write, read, wait_for_event or execute_trace, from the backend and in --op")});
}

/// Uploads alone are not worth a slow backend's time, unless nothing else is asked for.
bool is_left_to_be_named(const Property& property, const Scope& scope) {
  return property.generate == generate_tensors && scope.backend.external && for_ops(scope).empty();
}

}  // namespace

const World& world_of(const Case& test_case) {
  if (test_case.world() == WorldKind::ops) return op_world();
  return test_case.loops().call ? nki_world() : loop_world();
}

std::unique_ptr<Guide> make_guide(const Scope& scope, bool shares_time, bool varies) {
  // Only ops run on any other backend.
  return scope.backend.is_ours() ? std::make_unique<Guide>()
                                 : make_op_guide(scope, shares_time, varies);
}

/// Generators keep to the filters as they draw. The few cases that stray are drawn again.
Case generate_within(const Property& property, Choices& choices, const Scope& scope) {
  constexpr int kMostDraws = 20'000;
  for (int draws = 0; draws < kMostDraws; ++draws) {
    Case test_case = property.generate(choices, scope);
    if (!scope.is_filtered() || world_of(test_case).is_within(test_case, scope)) return test_case;
  }
  throw InvalidInput("", "no case of the " + std::string(property.name) +
                             " property has the layouts, memories and sizes that were asked for");
}

std::span<const Property> all_properties() {
  static const std::vector<Property> properties{
      {"values", "random programs match the reference", 10, generate_program, for_ops},
      {"sizes", "tensors, the allocator and the reference agree on sizes and places", 2,
       generate_tensors, for_no_op},
      {"round_trip", "a lossless op and its inverse give the input back", 2, generate_round_trip,
       for_reversible_ops},
      {"placement",
       "results do not depend on placement or alignment",
       1,
       generate_program,
       for_twin_runs,
       {Twin::placement}},
      {"schedule",
       "results do not depend on the schedule seed",
       1,
       generate_program,
       for_twin_runs,
       {Twin::timing}},
      {"cache",
       "near-identical calls give the same with the program cache on and off",
       3,
       generate_similar_calls,
       for_two_steps,
       {Twin::no_cache}},
      {"queues", "traces, events and two queues keep the program's meaning", 2,
       generate_queued_program, for_commands},
      {"loops",
       "a loop kernel equals the reference under any legal schedule and timing",
       2,
       generate_kernel,
       obstacle_to_kernels,
       {},
       WorldKind::loops},
      {"allocator", "the bank allocator follows a model of first fit", 1, nullptr,
       for_our_allocator},
  };
  return properties;
}

std::vector<const Property*> property_rotation(const std::vector<std::string>& names,
                                               const Scope& scope) {
  std::vector<std::string_view> known;
  for (const Property& property : all_properties()) known.push_back(property.name);
  std::vector<bool> chosen(known.size(), names.empty());
  for (const std::string& name : names)
    chosen[find_name(name, known, "property", "--property")] = true;

  std::vector<const Property*> runnable;
  std::string obstacles;
  for (size_t i = 0; i < known.size(); ++i) {
    const Property& property = all_properties()[i];
    if (!chosen[i] || (names.empty() && is_left_to_be_named(property, scope))) continue;
    const std::string obstacle = property.obstacle(scope);
    if (obstacle.empty()) runnable.push_back(&property);
    // With none named, the one that would have had most of the run speaks for all.
    const bool speaks =
        property.generate == (scope.neuron_core ? generate_kernel : generate_program);
    if (!names.empty() || (speaks && obstacles.empty()))
      obstacles += fmt::format("\n  {}: {}", property.name, obstacle);
  }
  if (runnable.empty()) throw InvalidInput("", "no property can run" + obstacles);

  std::vector<const Property*> rotation;
  for (int round = 0; round < all_properties()[0].weight; ++round) {
    std::ranges::copy_if(runnable, std::back_inserter(rotation),
                         [&](const Property* property) { return round < property->weight; });
  }
  return rotation;
}

}  // namespace tilecheck
