#include <algorithm>

#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "properties/ops/draft.hpp"
#include "properties/ops/edits.hpp"

namespace tilecheck {
namespace {

/// So many products of the sparse fill still add up exactly in bfloat16.
constexpr int64_t kMostExactTerms = 160;
/// Among so few, one that is lost changes a statistic by far more than its rounding.
constexpr int64_t kFewTerms = 4;

/// An odd period keeps out of step with faces and tiles.
Data sparse(Choices& choices, int64_t length, int64_t terms) {
  return {.fill = Fill::sparse,
          .seed = static_cast<uint64_t>(choices.between(0, 9999)),
          .period = ceil_div(length, terms) | 1};
}

bool needs_positive_operands(const Step& step) {
  const auto needs_them = [](auto op) {
    return static_cast<Op>(op) == Op::log || static_cast<Op>(op) == Op::sqrt;
  };
  return needs_them(step.op) || std::ranges::any_of(step.list("input_a_activation"), needs_them) ||
         std::ranges::any_of(step.list("activations"), needs_them);
}

/// How many elements go into each of the result's.
int64_t terms_of(const Step& step, const Shape& shape) {
  int64_t terms = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    terms *= reduces_axis(step, shape, axis) ? shape[axis] : 1;
  return terms;
}

/// Few different values, so that many are equal.
Data with_ties(Choices& choices, DType dtype) {
  const auto seed = static_cast<uint64_t>(choices.between(0, 9999));
  return is_float(dtype) ? Data{.fill = Fill::sparse, .seed = seed}
                         : Data{.seed = seed, .low = 0, .high = 4};
}

/// Nothing where any data does as well.
std::optional<Data> telling_data(Choices& choices, const Step& step, size_t operand,
                                 const Shape& shape) {
  if (signature_of(step.op).input(operand).role == Role::terms)
    return sparse(choices, terms_of(step, shape),
                  choices.one_of({kFewTerms, kMostExactTerms, kMostExactTerms}));
  if (step.op == Op::matmul)
    return sparse(choices, operand == 0 ? inner_extent(step, shape) : 1, kMostExactTerms);
  if (operand > 0) return std::nullopt;
  if (step.op == Op::layer_norm || name_of(step.op) == "rms_norm")
    return sparse(choices, shape.back(), kFewTerms);
  if (step.op == Op::group_norm) return sparse(choices, shape[2], 1);
  if (step.op != Op::softmax) return std::nullopt;
  Data data = sparse(choices, terms_of(step, shape), kFewTerms);
  // All but the largest terms then vanish.
  data.high = 32;
  return data;
}

}  // namespace

void choose_telling_data(Choices& choices, const Style& style, OpCase& test_case, const Plan& plan,
                         size_t index) {
  const Step& step = test_case.steps[index];
  const bool keeps_to_domain =
      style.telling_data > 0 && needs_positive_operands(step) && choices.percent(90);
  const bool tells = choices.percent(style.telling_data);
  const bool ties = choices.percent(40);
  const std::vector<TensorId>& inputs = plan.steps[index].inputs;
  for (size_t operand = 0; operand < inputs.size(); ++operand) {
    const PlannedTensor& tensor = plan.tensors[inputs[operand]];
    Step& origin = test_case.steps[tensor.origin];
    if (origin.op != Op::input) continue;
    const Role role = signature_of(step.op).input(operand).role;
    if (role == Role::indices)
      fit_indices(origin.data, tensor.type, index_limit(step, plan.types(inputs)));
    if (role == Role::indices) continue;
    if (role == Role::compared && ties) origin.data = with_ties(choices, tensor.type.dtype);
    if (style.telling_data == 0) continue;
    // Other fills seldom choose both ways, and TT-NN defines no condition but 0 and 1.
    if (role == Role::condition && choices.percent(90))
      origin.data = {Fill::mask, origin.data.seed};
    if (!is_float(tensor.type.dtype)) continue;
    // Most edge values are outside the domain, which leaves the call unjudged.
    if (keeps_to_domain && origin.data.fill == Fill::edges && choices.percent(70))
      origin.data.fill = Fill::random;
    if (keeps_to_domain && origin.data.fill == Fill::random) {
      origin.data.low = 0;
      origin.data.high = std::max(origin.data.high.value_or(1), 1.0);
    }
    // One infinity leaves all of a sum's result open, so that is seldom worth a run.
    const bool is_blind = origin.data.fill == Fill::edges && choices.percent(80);
    if (!tells && !is_blind) continue;
    if (auto data = telling_data(choices, step, operand, tensor.type.shape))
      origin.data = std::move(*data);
  }
}

}  // namespace tilecheck
