#include "api/tilecheck/custom_op.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "backend/simulator.hpp"
#include "cli/commands.hpp"
#include "ops/lane_math.hpp"
#include "ops/op_call.hpp"

namespace tilecheck {
namespace {

template <class T>
Accepted<T> all_or(const std::vector<T>& listed) {
  return listed.empty() ? Accepted<T>{} : Accepted<T>{listed};
}

/// The attributes that the program cache's key leaves out.
RuntimeArgs scalars_of(const OpCall& call) {
  const Step& step = call.step;
  if (signature_of(step.op).takes(Attribute::epsilon))
    return {as_word(static_cast<float>(step.epsilon))};
  if (!step.scalar && step.op != Op::pad) return {};
  return {scalar_lane(step.scalar.value_or(step.value), call.input_dtype())};
}

void launch_custom(const CustomOp& op, const OpCall& call) {
  if (element_count(call.output_shape()) == 0) return;
  launch(call, "custom", scalars_of(call), [&] {
    Call described{call.device.chip(), call.step, {}, *call.output->spec};
    for (const DeviceTensor& input : call.inputs) described.inputs.push_back(*input->spec);
    Program program = op.program(described);
    check_well_formed(program, described.chip);
    return program;
  });
}

bool is_accepted(const CustomOp& op, const Step& step, const Plan& plan, size_t index) {
  if (!op.accepts) return true;
  const PlannedStep& planned = plan.steps[index];
  Call call{plan.chip, step, {}, TensorSpec(plan.type(planned.result.value()), plan.chip)};
  for (const TensorId id : planned.inputs) call.inputs.emplace_back(plan.type(id), plan.chip);
  return op.accepts(call);
}

Capabilities capabilities_of(const CustomOp& op) {
  const Op like = parse_name<Op>(op.like, "op", "CustomOp::like");
  if (!is_device_op(like)) throw InvalidInput("CustomOp::like", op.like + " runs no program");
  if (!op.program || !op.reference)
    throw InvalidInput("CustomOp", "needs both a program and a reference");
  const auto accepts = [&op](const Step& step, const Plan& plan, size_t index) {
    return is_accepted(op, step, plan, index);
  };
  std::vector<Op> ops{like};
  for (size_t i = 0; i < kOpCount; ++i) {
    if (!is_device_op(static_cast<Op>(i))) ops.push_back(static_cast<Op>(i));
  }
  return {.name = "the custom op",
          .ops = {ops},
          .dtypes = all_or(op.dtypes),
          .layouts = all_or(op.layouts),
          .memory_layouts = all_or(op.memory_layouts),
          .stand_in = std::make_shared<const StandIn>(
              StandIn{program_invocation_short_name, accepts, op.reference})};
}

}  // namespace

int run_command(const CustomOp& op, int argc, char** argv) {
  const auto make_backend = [&op] {
    return make_simulator(capabilities_of(op),
                          [&op](const OpCall& call) { launch_custom(op, call); });
  };
  return cli::run_command_line(argc, argv, {.own_backend = make_backend});
}

}  // namespace tilecheck
