#include "properties/generate/telling_data.hpp"

#include "case/whole_units.hpp"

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
  const auto needs_them = [](Op op) { return op == Op::log || op == Op::sqrt; };
  return needs_them(step.op) || needs_them(step.input_a_activation.value_or(step.op)) ||
         std::ranges::any_of(step.activations, needs_them);
}

/// Nothing where any data does as well.
std::optional<Data> telling_data(Choices& choices, const Step& step, size_t operand,
                                 const Shape& shape) {
  const int64_t length = shape.empty() || operand > 0 ? 1 : shape[axis_of(step.dim, shape)];
  if (step.op == Op::sum || step.op == Op::mean)
    return sparse(choices, length, choices.one_of({kFewTerms, kMostExactTerms, kMostExactTerms}));
  if (step.op == Op::matmul)
    return sparse(choices, operand == 0 ? shape.back() : 1, kMostExactTerms);
  if (operand > 0) return std::nullopt;
  if (step.op == Op::layer_norm) return sparse(choices, shape.back(), kFewTerms);
  if (step.op == Op::group_norm) return sparse(choices, shape[2], 1);
  if (step.op != Op::softmax) return std::nullopt;
  Data data = sparse(choices, length, kFewTerms);
  // All but the largest terms then vanish.
  data.high = 32;
  return data;
}

}  // namespace

void choose_telling_data(Choices& choices, const Style& style, Case& test_case, const Plan& plan,
                         size_t index) {
  if (style.telling_data == 0) return;
  const Step& step = test_case.steps[index];
  const bool keeps_to_domain = needs_positive_operands(step) && choices.percent(90);
  const bool tells = choices.percent(style.telling_data);
  const std::vector<TensorId>& inputs = plan.steps[index].inputs;
  for (size_t operand = 0; operand < inputs.size(); ++operand) {
    const PlannedTensor& tensor = plan.tensors[inputs[operand]];
    Step& origin = test_case.steps[tensor.origin];
    if (origin.op != Op::input) continue;
    // Other fills seldom choose both ways, and TT-NN defines no condition but 0 and 1.
    if (step.op == Op::where && operand == 0 && choices.percent(90))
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
