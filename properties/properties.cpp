#include "properties/properties.hpp"

#include "properties/generate/generate.hpp"
#include "properties/generate/loops.hpp"

namespace tilecheck {
namespace {

bool has_ops(const Scope& scope) { return scope.max_steps > 0 && !scope.usable_ops().empty(); }
bool needs_no_op(const Scope& scope) { return scope.ops.empty() && !scope.backend.stand_in; }
bool has_twin_runs(const Scope& scope) { return has_ops(scope) && !scope.backend.external; }
bool has_our_allocator(const Scope& scope) { return needs_no_op(scope) && !scope.backend.external; }
bool has_two_steps(const Scope& scope) { return has_ops(scope) && scope.max_steps > 1; }
bool has_reversible_ops(const Scope& scope) {
  return scope.max_steps > 1 && !reversible_ops(scope).empty();
}
bool has_commands(const Scope& scope) {
  return has_ops(scope) &&
         std::ranges::any_of(std::array{Op::write, Op::read, Op::wait_for_event, Op::execute_trace},
                             [&](Op op) { return scope.allows(op); });
}

}  // namespace

std::span<const Property> all_properties() {
  static const std::vector<Property> properties{
      {"values", "random programs match the reference", 10, generate_program, has_ops},
      {"sizes", "tensors, the allocator and the reference agree on sizes and places", 2,
       generate_tensors, needs_no_op},
      {"round_trip", "a lossless op and its inverse give the input back", 2, generate_round_trip,
       has_reversible_ops},
      {"placement",
       "results do not depend on placement or alignment",
       1,
       generate_program,
       has_twin_runs,
       {Twin::placement}},
      {"schedule",
       "results do not depend on the schedule seed",
       1,
       generate_program,
       has_twin_runs,
       {Twin::schedule}},
      {"cache",
       "near-identical calls give the same with the program cache on and off",
       3,
       generate_similar_calls,
       has_two_steps,
       {Twin::no_cache}},
      {"queues", "traces, events and two queues keep the program's meaning", 2,
       generate_queued_program, has_commands},
      {"loops", "a loop kernel equals the reference under any legal schedule and timing", 2,
       generate_kernel, allows_kernels},
      {"allocator", "the bank allocator follows a model of first fit", 1, nullptr,
       has_our_allocator},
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

  std::vector<const Property*> rotation;
  for (int round = 0; round < all_properties()[0].weight; ++round) {
    for (size_t i = 0; i < known.size(); ++i) {
      const Property& property = all_properties()[i];
      if (scope.neuron_core && property.generate != generate_kernel) continue;
      if (chosen[i] && round < property.weight && property.applies(scope))
        rotation.push_back(&property);
    }
  }
  if (rotation.empty())
    throw InvalidInput("",
                       "no property can run with this choice of --property, --op, --dtype, --arch, "
                       "--max-steps and --backend");
  return rotation;
}

}  // namespace tilecheck
