#include "cli/export_brief.hpp"

#include <cmath>

#include "backend/protocol.hpp"
#include "case/case_file.hpp"
#include "case/fill.hpp"
#include "case/json_document.hpp"
#include "case/limits.hpp"
#include "case/workload.hpp"
#include "ref/tensix.hpp"

namespace tilecheck::cli {
namespace {

using nlohmann::json;

/// A test lists at most about this many expected values of a result.
constexpr size_t kMostListed = 1024;

bool is_open(const ref::Expected& expected, size_t i) {
  return !expected.unconstrained.empty() && expected.unconstrained[i];
}

/// How far each right value may lie from what the test compares it with.
std::vector<double> distances(const ref::Expected& expected, const HostTensor& centre) {
  std::vector<double> result(centre.words.size());
  for (size_t i = 0; i < result.size(); ++i) {
    if (is_open(expected, i) || !std::isfinite(centre.value(i))) continue;
    const auto include = [&](double value) {
      if (std::isfinite(value)) result[i] = std::max(result[i], std::abs(value - centre.value(i)));
    };
    include(expected.nearest.value(i));
    if (expected.low.empty()) continue;
    include(expected.low[i]);
    include(expected.high[i]);
  }
  return result;
}

/// The `rtol` that suits most elements, and the `atol` that then covers the rest.
json tolerance_of(const ref::Expected& expected, const HostTensor& centre) {
  const std::vector<double> distance = distances(expected, centre);
  std::vector<double> ratios;
  json open = json::array();
  for (size_t i = 0; i < distance.size(); ++i) {
    const double size = std::abs(centre.value(i));
    if (distance[i] > 0 && size > 0) ratios.push_back(distance[i] / size);
    // A wiped-out block float is no NaN, though the test's own result may be.
    const bool wiped = is_block_float(expected.nearest.dtype) && !std::isfinite(centre.value(i));
    if (is_open(expected, i) || wiped) open.push_back(i);
  }
  std::ranges::sort(ratios);
  const double rtol =
      ratios.empty() ? 0 : std::min({2 * ratios[ratios.size() / 2], ratios.back(), 0.25});
  double atol = 0;
  for (size_t i = 0; i < distance.size(); ++i) {
    if (distance[i] > 0) atol = std::max(atol, distance[i] - rtol * std::abs(centre.value(i)));
  }
  return {{"rtol", rtol}, {"atol", atol}, {"open", open}};
}

json listed(const HostTensor& values) {
  // An odd stride does not keep to a few columns.
  const size_t stride =
      values.words.size() <= kMostListed ? 1 : values.words.size() / kMostListed | 1;
  std::vector<uint32_t> words;
  for (size_t i = 0; i < values.words.size(); i += stride) words.push_back(values.words[i]);
  return {{"stride", stride}, {"words", words}};
}

json upload_of(const Data& data, const HostTensor& values) {
  if (data.values || data.fill == Fill::edges) return {{"words", values.words}};
  if (data.fill == Fill::iota) return {{"iota", true}};
  const IntegerRange range =
      is_float(values.dtype) ? IntegerRange{-1, 1} : integer_range(values.dtype);
  json upload{{"seed", data.seed},
              {"low", data.low.value_or(range.low)},
              {"high", data.high.value_or(range.high)}};
  constexpr size_t kShort = 32;
  if (values.words.size() <= kShort) upload["words"] = values.words;
  return upload;
}

/// Runs the reference over the case, and notes what it expects of each execution.
class Briefing {
 public:
  Briefing(const Case& test_case, const Plan& plan, bool for_ttnn)
      : case_(test_case), plan_(plan), for_ttnn_(for_ttnn), values_(plan.tensors.size()) {}

  json executions() && {
    json list = json::array();
    for_each_execution(plan_, [&](size_t at, size_t step) {
      json& entry = list.emplace_back(json{{"at", at}, {"index", step}});
      if (const auto result = plan_.steps[step].result) describe(step, *result, entry);
    });
    return list;
  }

 private:
  void describe(size_t index, TensorId result, json& entry) {
    const Step& step = case_.steps[index];
    const TensorType& type = plan_.type(result);
    if (step.op == Op::input || step.op == Op::write) {
      const HostTensor given = host_values(step.data, type.shape, type.dtype);
      entry["upload"] = upload_of(step.data, given);
      values_[result] = ref::stored(given);
      entry["tolerance"] =
          tolerance_of({values_[result]}, is_block_float(type.dtype) ? given : values_[result]);
      return;
    }
    std::vector<const HostTensor*> inputs;
    for (const TensorId id : plan_.steps[index].inputs) inputs.push_back(&values_[id]);
    ref::Expected expected = ref::evaluate(for_ttnn_ ? Arithmetic::tensix : Arithmetic::float32,
                                           step, inputs, type.dtype);
    // PyTorch has no block floats, so there a test compares with the unrounded result.
    entry["tolerance"] = tolerance_of(
        expected, is_block_float(type.dtype) ? ref::unrounded(step, inputs) : expected.nearest);
    if (!for_ttnn_) entry["expected"] = listed(expected.nearest);
    values_[result] = std::move(expected.nearest);
  }

  const Case& case_;
  const Plan& plan_;
  bool for_ttnn_;
  std::vector<HostTensor> values_;
};

}  // namespace

std::string export_brief(const Case& test_case, const Plan& plan, std::string_view target,
                         const std::string& name) {
  const Workload work = workload_of(test_case, plan);
  if (work.elements > limits::kElementsPerRun || work.steps > limits::kSteps ||
      work.products > limits::kProductsPerRun)
    throw InvalidInput("", "the case is too large to export; shrink it first");
  json steps = json::array();
  for (size_t index = 0; index < test_case.steps.size(); ++index)
    steps.push_back(json::parse("{" + protocol::step_members(test_case, plan, index) + "}"));
  return json{{"target", target},
              {"name", name},
              {"arch", name_of(test_case.device.arch)},
              {"steps", steps},
              {"executions", Briefing(test_case, plan, target == "ttnn").executions()}}
      .dump();
}

}  // namespace tilecheck::cli
