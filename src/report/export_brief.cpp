#include <algorithm>
#include <cmath>

#include "backend/protocol.hpp"
#include "case/case_file.hpp"
#include "case/json.hpp"
#include "case/limits.hpp"
#include "case/signature.hpp"
#include "case/step.hpp"
#include "case/validate.hpp"
#include "properties/ops/declared_oracles.hpp"
#include "ref/ops/meaning.hpp"
#include "ref/ops/reference.hpp"
#include "report/reports.hpp"

namespace tilecheck {
namespace {

/// A test lists at most about this many expected values of a result.
constexpr size_t kMostListed = 1024;

/// A test lists at most this many positions that it passes over. More are told by a rule.
constexpr size_t kMostSkipsListed = 16;

/// A test lists at most about this many elements' own bounds.
constexpr size_t kMostBoundsListed = 128;

/// Widens how far each right value may lie from what the test compares it with.
void add_distances(std::vector<double>& distances, const ref::Expected& expected,
                   const HostTensor& centre) {
  for (size_t i = 0; i < distances.size(); ++i) {
    if (expected.is_open(i) || !std::isfinite(centre.value(i))) continue;
    double distance = 0;
    const auto include = [&](double value) {
      if (std::isfinite(value)) distance = std::max(distance, std::abs(value - centre.value(i)));
    };
    include(expected.nearest.value(i));
    if (!expected.low.empty()) {
      include(expected.low[i]);
      include(expected.high[i]);
    }
    distances[i] += distance;
  }
}

/// An odd stride does not keep to a few columns.
size_t stride_for(size_t count, size_t most) { return count <= most ? 1 : count / most | 1; }

/// The `rtol` that suits most elements, and the `atol` that then covers the rest.
Json tolerance_of(const std::vector<double>& distances, const HostTensor& centre) {
  std::vector<double> ratios;
  for (size_t i = 0; i < distances.size(); ++i) {
    const double size = std::abs(centre.value(i));
    if (distances[i] > 0 && size > 0) ratios.push_back(distances[i] / size);
  }
  std::ranges::sort(ratios);
  const double rtol =
      ratios.empty() ? 0 : std::min({2 * ratios[ratios.size() / 2], ratios.back(), 0.25});
  double atol = 0;
  for (size_t i = 0; i < distances.size(); ++i) {
    if (distances[i] > 0) atol = std::max(atol, distances[i] - rtol * std::abs(centre.value(i)));
  }
  return {{"rtol", rtol}, {"atol", atol}};
}

/// Lists the elements' own bounds, or a sample, if `rtol` and `atol` are far wider for many. That
/// happens where a bound follows something other than the result, such as a norm's weight.
void add_own_bounds(Json& tolerance, const std::vector<double>& distances,
                    const HostTensor& centre) {
  constexpr double kFarWider = 3;
  const double rtol = tolerance["rtol"];
  const double atol = tolerance["atol"];
  size_t loosened = 0;
  for (size_t i = 0; i < distances.size(); ++i) {
    const double allowed = atol + rtol * std::abs(centre.value(i));
    if (distances[i] > 0 && allowed > kFarWider * distances[i]) ++loosened;
  }
  if (4 * loosened <= distances.size()) return;
  const size_t stride = stride_for(distances.size(), kMostBoundsListed);
  Json bounds = Json::array();
  for (size_t i = 0; i < distances.size(); i += stride)
    bounds.push_back(distances[i] > 0 ? Json(distances[i]) : Json());
  tolerance["own"] = {{"stride", stride}, {"bounds", bounds}};
}

/// `operands` are those that broadcast to the result. A test can find their special values itself.
void add_open_elements(Json& tolerance, const ref::Expected& expected, const HostTensor& centre,
                       ref::Inputs operands) {
  std::vector<size_t> open;
  for (size_t i = 0; i < centre.words.size(); ++i) {
    // A wiped-out block float is no NaN, though the test's own result may be.
    const bool wiped = is_block_float(expected.nearest.dtype) && !std::isfinite(centre.value(i));
    if (expected.is_open(i) || wiped) open.push_back(i);
  }
  const bool all_open = !open.empty() && open.size() == centre.words.size();
  const bool by_rule = open.size() > kMostSkipsListed;
  if (by_rule) {
    std::erase_if(open, [&](size_t i) { return !ref::is_ordinary(centre.value(i)); });
    for (const HostTensor* operand : operands) {
      const HostTensor values = ref::broadcast(*operand, centre.shape);
      std::erase_if(open, [&](size_t i) { return !ref::is_ordinary(values.value(i)); });
    }
  }
  tolerance.update({{"all_open", all_open},
                    {"skips_special", by_rule},
                    {"open", all_open ? std::vector<size_t>{} : open}});
}

Json listed(const HostTensor& values, size_t most) {
  const size_t stride = stride_for(values.words.size(), most);
  std::vector<uint32_t> words;
  for (size_t i = 0; i < values.words.size(); i += stride) words.push_back(values.words[i]);
  return {{"stride", stride}, {"words", words}};
}

Json upload_of(const Data& data, const HostTensor& values) {
  constexpr size_t kShort = 32;
  if (data.fill == Fill::iota && !data.values) return {{"fill", "iota"}};
  if (data.values || values.words.size() <= kShort) return {{"words", values.words}};
  const IntegerRange range =
      is_float(values.dtype) ? IntegerRange{-1, 1} : integer_range(values.dtype);
  return {{"fill", name_of(data.fill)},
          {"seed", data.seed},
          {"period", data.period},
          {"low", data.low.value_or(range.low)},
          {"high", data.high.value_or(data.fill == Fill::sparse ? 2 : range.high)}};
}

/// Runs the reference over the case, and notes what it expects of each execution.
class Briefing {
 public:
  Briefing(const Case& test_case, Arithmetic arithmetic)
      : case_(test_case.ops()),
        plan_(test_case.plan()),
        arithmetic_(arithmetic),
        beliefs_(plan_.tensors.size()) {}

  /// With traces or two queues a read-back could hide the bug, so a test looks only at the end.
  bool is_unwatched() const {
    const auto is_queued = [](const Step& step) { return step.queue != 0 || step.gives("trace"); };
    return arithmetic_ != Arithmetic::float32 && std::ranges::any_of(case_.steps, is_queued);
  }

  Json executions() {
    Json list = Json::array();
    for_each_execution(plan_, [&](size_t at, size_t step) {
      Json& results = list.emplace_back(Json{{"at", at}, {"index", step}})["results"] =
          Json::array();
      if (declaration_of(case_.steps[step].op) != nullptr) return describe_declared(step, results);
      for (size_t result = 0; result < plan_.steps[step].results.size(); ++result)
        describe(step, result, results.emplace_back());
    });
    return list;
  }

 private:
  void describe(size_t index, size_t result, Json& entry) {
    const TensorId id = plan_.steps[index].results[result];
    const Step& step = case_.steps[index];
    const TensorType& type = plan_.type(id);
    ref::Expected expected = is_upload(step.op) ? describe_upload(step, type, entry)
                                                : describe_call(index, result, type, entry);
    beliefs_[id] = ref::belief_of(std::move(expected));
    if (!is_unwatched()) beliefs_[id].radius.reset();
  }

  void describe_declared(size_t index, Json& results) const {
    std::vector<const HostTensor*> inputs;
    for (const TensorId id : plan_.steps[index].inputs) inputs.push_back(beliefs_[id].centre.get());
    for (const ref::Expected& expected : declared_bounds(case_.steps[index], inputs, arithmetic_)) {
      const HostTensor& centre = expected.nearest;
      std::vector<double> distances(centre.words.size());
      add_distances(distances, expected, centre);
      Json tolerance = tolerance_of(distances, centre);
      add_own_bounds(tolerance, distances, centre);
      add_open_elements(tolerance, expected, centre, {});
      if (!expected.overall.ideal.empty()) tolerance["rms"] = expected.allowed_rms_error();
      results.push_back({{"tolerance", tolerance}, {"is_integer", !is_float(centre.dtype)}});
    }
  }

  ref::Expected describe_upload(const Step& step, const TensorType& type, Json& entry) const {
    const HostTensor given = host_values(step.data, type.shape, type.dtype);
    entry["upload"] = upload_of(step.data, given);
    ref::Expected expected = ref::uploaded(arithmetic_, given);
    const HostTensor& centre = is_block_float(type.dtype) ? given : expected.nearest;
    std::vector<double> distances(centre.words.size());
    add_distances(distances, expected, centre);
    entry["tolerance"] = tolerance_of(distances, centre);
    add_open_elements(entry["tolerance"], expected, centre, {});
    return expected;
  }

  ref::Expected describe_call(size_t index, size_t result, const TensorType& type,
                              Json& entry) const {
    const DType dtype = type.dtype;
    const ref::Reference& reference = ref::built_in_reference();
    const Step& step = case_.steps[index];
    std::vector<ref::Belief> beliefs;
    std::vector<const HostTensor*> inputs;
    for (const TensorId id : plan_.steps[index].inputs)
      inputs.push_back(beliefs.emplace_back(beliefs_[id]).centre.get());
    ref::Expected expected = reference.expect(step, beliefs, result, type, arithmetic_);
    // PyTorch has no block floats, so there a test compares with the unrounded result.
    const HostTensor centre =
        is_block_float(dtype) ? ref::unrounded({step, inputs, dtype, result}) : expected.nearest;
    std::vector<double> distances(centre.words.size());
    add_distances(distances, expected, centre);
    const bool picks = signature_of(step.op).result(result) == Role::indices;
    entry["picks"] = picks;
    if (arithmetic_ == Arithmetic::float32) {
      entry["expected"] = listed(expected.nearest, picks ? SIZE_MAX : kMostListed);
    } else if (is_float(dtype) && !is_block_float(dtype)) {
      // The test's own result, which is PyTorch's, may be off too.
      add_distances(distances, reference.expect(step, beliefs, result, type, Arithmetic::float32),
                    centre);
    }
    Json tolerance = tolerance_of(distances, centre);
    if (arithmetic_ != Arithmetic::float32) add_own_bounds(tolerance, distances, centre);
    const bool is_elementwise = ref::is_elementwise(step);
    entry["is_elementwise"] = is_elementwise;
    add_open_elements(tolerance, expected, centre, is_elementwise ? inputs : ref::Inputs{});
    if (!expected.overall.ideal.empty()) tolerance["rms"] = expected.allowed_rms_error();
    entry["tolerance"] = std::move(tolerance);
    return expected;
  }

  const OpCase& case_;
  const Plan& plan_;
  Arithmetic arithmetic_;
  std::vector<ref::Belief> beliefs_;
};

Json brief_of(const Case& test_case, Arithmetic arithmetic) {
  const Plan& plan = test_case.plan();
  const Workload work = workload_of(test_case.ops(), plan);
  if (work.elements > limits::kElementsPerRun || work.steps > limits::kSteps ||
      work.products > limits::kProductsPerRun)
    throw InvalidInput("", "the case is too large to export; shrink it first");
  Json steps = Json::array();
  for (size_t index = 0; index < plan.steps.size(); ++index)
    steps.push_back(protocol::step_members(test_case.ops(), plan, index));
  Briefing briefing(test_case, arithmetic);
  return {{"steps", steps},
          {"unwatched", briefing.is_unwatched()},
          {"executions", briefing.executions()}};
}

/// For the calls that have no reference.
Json twin_briefs(const Case& test_case, Arithmetic arithmetic) {
  Json twins = Json::array();
  for (size_t index = 0; index < test_case.ops().steps.size(); ++index) {
    const Step& step = test_case.ops().steps[index];
    const Declaration* declaration = declaration_of(step.op);
    if (declaration == nullptr || declaration->has_reference) continue;
    const DType dtype = test_case.plan().type(test_case.plan().steps[index].results[0]).dtype;
    for (const DeclaredTwin& twin : twins_of_call(test_case.ops(), step)) {
      Json& brief = twins.emplace_back(brief_of(twin.test_case, arithmetic));
      brief.update(
          {{"of", step.out[0]},
           {"condition", twin.condition},
           {"tolerance", twin.may_round_otherwise ? twin_tolerance(*declaration, dtype) : 0}});
    }
  }
  return twins;
}

}  // namespace

std::string export_brief(const Case& test_case, Arithmetic arithmetic, const std::string& name) {
  Json history = Json::array();
  for (const Case& earlier : test_case.history) history.push_back(brief_of(earlier, arithmetic));
  Json brief = brief_of(test_case, arithmetic);
  brief.update({{"name", name},
                {"arch", name_of(test_case.ops().device.arch)},
                {"repeat", test_case.repeat},
                {"history", history},
                {"note", test_case.note},
                {"twins", twin_briefs(test_case, arithmetic)}});
  return one_line(brief);
}

}  // namespace tilecheck
