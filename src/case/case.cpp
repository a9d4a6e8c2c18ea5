#include "case/case.hpp"

#include <tuple>

namespace tilecheck {

Case::Case() {
  static const auto nothing = std::make_shared<const PlannedOps>(PlannedOps{{}, validate({})});
  subject_ = nothing;
}

Case::Case(OpCase ops) {
  Plan plan = validate(ops);
  subject_ = std::make_shared<const PlannedOps>(PlannedOps{std::move(ops), std::move(plan)});
}

Case::Case(OpCase ops, Plan plan)
    : subject_(std::make_shared<const PlannedOps>(PlannedOps{std::move(ops), std::move(plan)})) {}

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
