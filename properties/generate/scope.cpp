#include "properties/generate/scope.hpp"

namespace tilecheck {
namespace {

/// A norm's weight and bias are one row, whatever the size of its input.
bool is_weight_or_bias(const Case& test_case, const std::string& name) {
  return std::ranges::any_of(test_case.steps, [&](const Step& step) {
    return signature_of(step.op).takes(Attribute::epsilon) && step.in[0] != name &&
           std::ranges::count(step.in, name) > 0;
  });
}

}  // namespace

bool Scope::contains(const Case& test_case, const Plan& plan) const {
  const auto suits = [&](const Step& step) {
    if (step.op != Op::input) return true;
    const bool is_aligned =
        extent_from_end(step.shape, 1) % 32 == 0 && extent_from_end(step.shape, 2) % 32 == 0;
    return (element_count(step.shape) >= min_elements && (is_aligned || !tile_aligned)) ||
           is_weight_or_bias(test_case, step.out);
  };
  return std::ranges::all_of(test_case.steps, suits) && !backend.lack(test_case, plan);
}

}  // namespace tilecheck
