#include "case/case.hpp"
#include "case/signature.hpp"

#include <tuple>

namespace tilecheck {

namespace {

void keep_result_shapes(OpCase& ops, const Plan& plan) {
  for (size_t index = 0; index < ops.steps.size(); ++index) {
    Step& step = ops.steps[index];
    if (!signature_of(step.op).declaration || !step.result_shapes.empty()) continue;
    for (const TensorId id : plan.steps[index].results)
      step.result_shapes.push_back(plan.type(id).shape);
  }
}

}  // namespace

Case::Case() {
  static const auto nothing = std::make_shared<const PlannedOps>(PlannedOps{{}, validate({})});
  subject_ = nothing;
}

Case::Case(OpCase ops) {
  Plan plan = validate(ops);
  keep_result_shapes(ops, plan);
  subject_ = std::make_shared<const PlannedOps>(PlannedOps{std::move(ops), std::move(plan)});
}

Case::Case(OpCase ops, Plan plan) {
  keep_result_shapes(ops, plan);
  subject_ = std::make_shared<const PlannedOps>(PlannedOps{std::move(ops), std::move(plan)});
}

Case Case::with_subject_of(Case other) const {
  std::tie(other.note, other.history, other.repeat) = std::tie(note, history, repeat);
  return other;
}

bool Case::operator==(const Case& other) const {
  if (world() != other.world() || note != other.note || repeat != other.repeat ||
      history != other.history)
    return false;
  return world() == WorldKind::ops ? ops() == other.ops()
                                   : same_kernel_and_seed(loops(), other.loops());
}

std::string needs_own_program(const std::string& custom_op) {
  return "its op is the custom one of the program " + in_quotes(custom_op) +
         ", and no built-in op; replay it with that program";
}

}  // namespace tilecheck
