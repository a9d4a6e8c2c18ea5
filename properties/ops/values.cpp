#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "case/step.hpp"
#include "properties/ops/declared_oracles.hpp"
#include "properties/ops/oracles.hpp"
#include "properties/ops/symptoms.hpp"
#include "ref/ops/reference.hpp"

namespace tilecheck {
namespace {

std::string value_text(const HostTensor& tensor, size_t position) {
  if (is_float(tensor.dtype)) return fmt::format("{}", as_float(tensor.words[position]));
  return fmt::format("{}", static_cast<int64_t>(tensor.value(position)));
}

void add_place(Finding& finding, const Evidence& evidence, TensorId id, size_t position) {
  const PlannedTensor& tensor = evidence.plan.tensors[id];
  finding.buffer = tensor.name;
  const std::optional<Allocation>& allocation = evidence.run.tensors[id].allocation;
  if (!allocation) return;
  const ElementPlace place = allocation->place_of(static_cast<int64_t>(position));
  finding.core = to_text(tensor.type.memory.buffer_type, place.core);
  finding.address = allocation->address + place.offset;
  finding.message += fmt::format("\nit lives in page {}, {}, at address {:#x}", place.page,
                                 finding.core, *finding.address);
}

/// Tells a lost NaN and lost precision from plainly wrong data. They are different bugs, and
/// shrinking must not slip from one to another.
std::string detail_of(const ref::Expected& expected, const HostTensor& got) {
  if (!is_float(got.dtype)) return "";
  bool only_special = true;
  for (size_t i = 0; i < got.words.size(); ++i) {
    if (expected.accepts(i, got.words[i])) continue;
    const float right = as_float(expected.nearest.words[i]);
    const float seen = as_float(got.words[i]);
    if (!std::isfinite(right) || (!std::isnormal(right) && seen == 0)) continue;
    if (!(std::abs(seen - right) <= std::abs(right) / 128)) return "";
    only_special = false;
  }
  return only_special ? "special_values" : "low_bits";
}

std::optional<Finding> compare_overall(const std::string& name, const ref::Expected& expected,
                                       const HostTensor& got) {
  const std::optional<std::string> objection = expected.overall_objection(got);
  if (!objection) return std::nullopt;
  const auto error = [&](size_t i) {
    return expected.is_open(i) ? 0 : std::abs(got.value(i) - expected.nearest.value(i));
  };
  size_t worst = 0;
  for (size_t i = 0; i < got.words.size(); ++i) worst = error(i) > error(worst) ? i : worst;
  return Finding{
      .message = fmt::format("each element of {} could be right, but {}; {}{} is {} for {}", name,
                             *objection, name,
                             to_text(coordinates_of(static_cast<int64_t>(worst), got.shape)),
                             value_text(got, worst), value_text(expected.nearest, worst)),
      .buffer = name};
}

std::optional<Finding> compare(const Evidence& evidence, TensorId id, const ref::Expected& expected,
                               const HostTensor& got) {
  const HostTensor& nearest = expected.nearest;
  const std::string& name = evidence.plan.tensors[id].name;
  if (got.shape != nearest.shape || got.dtype != nearest.dtype) {
    const Symptom symptom = evidence.external ? symptom_of_shape(nearest, got) : Symptom::none;
    return Finding{
        .kind = FindingKind::wrong_shape,
        .message = fmt::format(
            "{} is {} {}, but should be {} {}{}", name, to_text(got.shape), name_of(got.dtype),
            to_text(nearest.shape), name_of(nearest.dtype),
            symptom == Symptom::padded_shape ? "\nits tile padding is counted as elements" : ""),
        .buffer = name,
        .symptom = symptom};
  }
  if (got.words == nearest.words) return std::nullopt;
  size_t wrong = 0;
  std::vector<ElementRun> runs;
  for (int64_t i = 0; i < std::ssize(got.words); ++i) {
    if (expected.accepts(i, got.words[i])) continue;
    ++wrong;
    if (!runs.empty() && runs.back().first + runs.back().count == i) {
      ++runs.back().count;
    } else if (runs.size() < kMostWrongRuns) {
      runs.push_back({i, 1});
    }
  }
  if (wrong == 0) return compare_overall(name, expected, got);
  const size_t first = runs[0].first;
  Finding finding{
      .message = fmt::format("{}{} is {}, but should be {}", name,
                             to_text(coordinates_of(static_cast<int64_t>(first), got.shape)),
                             value_text(got, first), value_text(nearest, first)),
      .wrong = std::move(runs)};
  if (!expected.low.empty() && expected.low[first] < expected.high[first]) {
    finding.message += fmt::format(" (from {} to {})", expected.low[first], expected.high[first]);
  }
  finding.message += fmt::format("; {} of {} elements {} wrong", wrong, got.words.size(),
                                 wrong == 1 ? "is" : "are");
  if (evidence.external) finding.detail = detail_of(expected, got);
  if (evidence.external && has_the_exponent_of_padding(expected, got)) {
    finding.symptom = Symptom::padding_exponent;
    finding.message +=
        "\nthe wrong elements share an exponent with tile padding, and look rounded to a larger "
        "one";
  }
  add_place(finding, evidence, id, first);
  return finding;
}

class ValueChecker {
 public:
  explicit ValueChecker(const Evidence& evidence)
      : evidence_(evidence), tensors_(evidence.plan.tensors.size()) {}

  ValueReport check() && {
    for_each_execution(evidence_.plan, [&](size_t at, size_t step) {
      if (declaration_of(evidence_.test_case.steps[step].op) != nullptr) {
        if (!report_.finding) follow_declared(at, step);
        return;
      }
      const std::vector<size_t> behind = calls_behind(step);
      for (size_t result = 0;
           result < evidence_.plan.steps[step].results.size() && !report_.finding; ++result)
        follow({at, step, result}, behind);
    });
    for (const auto& [id, values] : evidence_.run.final_values) {
      const SharedTensor& last_seen = tensors_[id].belief.centre;
      if (!report_.finding && last_seen && last_seen != values) check_untouched(id, *values);
    }
    report_.calls = joined_calls();
    return std::move(report_);
  }

 private:
  struct Known {
    ref::Belief belief{};
    /// The results that went into it unseen, by their place in `outcomes_`.
    std::vector<size_t> unseen_calls{};
  };

  /// Nothing, if an input is unknown.
  std::optional<ref::Expected> expect(size_t index, size_t result, const TensorType& type) const {
    const Step& step = evidence_.test_case.steps[index];
    if (is_upload(step.op))
      return ref::uploaded(evidence_.arithmetic, host_values(step.data, type.shape, type.dtype));
    std::vector<ref::Belief> inputs;
    for (const TensorId id : evidence_.plan.steps[index].inputs) {
      if (!tensors_[id].belief.centre) return std::nullopt;
      inputs.push_back(tensors_[id].belief);
    }
    const bool is_own = evidence_.own_op != nullptr && is_device_op(step.op);
    return (is_own ? *evidence_.own_op->reference : ref::built_in_reference())
        .expect(step, inputs, result, type, evidence_.arithmetic);
  }

  /// The calls that are unseen behind a step's inputs.
  std::vector<size_t> calls_behind(size_t step) const {
    std::vector<size_t> calls;
    for (const TensorId id : evidence_.plan.steps[step].inputs) {
      const std::vector<size_t>& behind = tensors_[id].unseen_calls;
      std::ranges::copy_if(behind, std::back_inserter(calls),
                           [&](size_t call) { return std::ranges::count(calls, call) == 0; });
    }
    return calls;
  }

  /// `calls` are those that the result answers for, beside its own.
  void follow(Execution execution, std::vector<size_t> calls) {
    const auto [at, step, result] = execution;
    const TensorId id = evidence_.plan.steps[step].results[result];
    const auto snapshot = evidence_.run.snapshots.find(execution);
    const bool seen = snapshot != evidence_.run.snapshots.end();
    // A run that was cut short may not have got to the step, or to the look at what it led to.
    if (!seen && evidence_.cut_off(at)) return void(tensors_[id] = {});
    if (evidence_.run.unknown.contains(execution))
      return follow_unknown(execution, *snapshot->second);
    std::optional<ref::Expected> expected = expect(step, result, evidence_.plan.type(id));
    if (is_device_op(evidence_.test_case.steps[step].op)) {
      calls.push_back(outcomes_.size());
      outcomes_.emplace_back(execution, "it was never read back, nor was anything made from it");
    }
    if (!seen) {
      // Inside a trace or a two-queue stretch. The next result that is seen answers for this one.
      tensors_[id] = {expected ? ref::belief_of(std::move(*expected)) : ref::Belief{},
                      std::move(calls)};
      return;
    }
    tensors_[id] = {{snapshot->second}};
    if (!expected) return;
    report_.finding = compare(evidence_, id, *expected, *snapshot->second);
    if (!calls.empty()) note(calls, report_.finding ? std::nullopt : expected->lack_of_power());
    if (!report_.finding) return;
    if (evidence_.external) look_for_filled_padding(*report_.finding, execution, *snapshot->second);
    blame(at, step, calls);
  }

  /// A reduction fills its input's padding, so the elements that are lost may not be the result's.
  void look_for_filled_padding(Finding& finding, Execution execution, const HostTensor& got) const {
    const PlannedStep& planned = evidence_.plan.steps[execution.step];
    if (finding.kind != FindingKind::wrong_value || finding.symptom != Symptom::none ||
        planned.inputs.size() != 1 || evidence_.own_op != nullptr)
      return;
    const SharedTensor filled = with_infinite_padding(*tensors_[planned.inputs[0]].belief.centre);
    if (!filled) return;
    const ref::Expected explained = ref::built_in_reference().expect(
        evidence_.test_case.steps[execution.step], std::vector{ref::Belief{filled}},
        execution.result, evidence_.plan.type(planned.results[execution.result]),
        evidence_.arithmetic);
    if (compare(evidence_, planned.results[execution.result], explained, got)) return;
    finding.symptom = Symptom::padding_exponent;
    finding.message +=
        "\nit would be right if the input's elements that share an exponent with tile padding were "
        "0";
  }

  /// Only its shape can be judged.
  void follow_unknown(Execution execution, const HostTensor& got) {
    const TensorId id = evidence_.plan.steps[execution.step].results[execution.result];
    const TensorType& type = evidence_.plan.type(id);
    tensors_[id] = {};
    if (is_device_op(evidence_.test_case.steps[execution.step].op))
      outcomes_.emplace_back(execution, evidence_.run.unknown.at(execution));
    if (got.shape == type.shape && got.dtype == type.dtype) return;
    report_.finding = compare(
        evidence_, id,
        {HostTensor{type.shape, type.dtype, std::vector<uint32_t>(element_count(type.shape))}},
        got);
    if (report_.finding) blame(execution.at, execution.step, {});
  }

  /// Its results are judged together, as one may say which answer another has to be.
  void follow_declared(size_t at, size_t index) {
    const PlannedStep& planned = evidence_.plan.steps[index];
    std::vector<const HostTensor*> inputs;
    std::vector<const HostTensor*> results;
    DeclaredExpectation outcome{.doubt = "it or one of its inputs was never read back"};
    inputs.reserve(planned.inputs.size());
    for (const TensorId id : planned.inputs)
      inputs.push_back(tensors_[id].belief.radius ? nullptr : tensors_[id].belief.centre.get());
    for (size_t result = 0; result < planned.results.size(); ++result) {
      const auto seen = evidence_.run.snapshots.find({at, index, result});
      if (seen == evidence_.run.snapshots.end() && evidence_.cut_off(at)) return;
      const auto unknown = evidence_.run.unknown.find({at, index, result});
      const bool is_unknown = unknown != evidence_.run.unknown.end();
      if (is_unknown) outcome.doubt = unknown->second;
      tensors_[planned.results[result]] = {
          {seen == evidence_.run.snapshots.end() || is_unknown ? nullptr : seen->second}};
      results.push_back(tensors_[planned.results[result]].belief.centre.get());
    }
    if (std::ranges::count(inputs, nullptr) + std::ranges::count(results, nullptr) == 0)
      outcome =
          expect_declared(evidence_.test_case.steps[index], inputs, results, evidence_.arithmetic);
    for (size_t i = 0; i < outcome.expected.size() && !report_.finding; ++i) {
      report_.finding = compare(evidence_, planned.results[i], outcome.expected[i], outcome.got[i]);
      if (outcome.doubt.empty()) outcome.doubt = outcome.expected[i].lack_of_power().value_or("");
    }
    if (report_.finding && !outcome.golden_says.empty())
      report_.finding->message += "\n" + outcome.golden_says;
    if (!report_.finding) report_.finding = outcome.wrong_golden;
    outcomes_.emplace_back(Execution{at, index}, report_.finding ? "" : outcome.doubt);
    if (report_.finding) blame(at, index, {});
  }

  /// A call is judged only if all its results are.
  std::vector<CallOutcome> joined_calls() const {
    std::vector<CallOutcome> calls;
    for (const auto& [execution, doubt] : outcomes_) {
      if (execution.result == 0 || calls.empty()) calls.push_back({execution.step});
      if (!doubt.empty()) calls.back().doubt = doubt;
      const auto unknown = evidence_.run.unknown.lower_bound(execution);
      calls.back().is_sanitized |=
          unknown != evidence_.run.unknown.end() && unknown->first.at == execution.at;
    }
    return calls;
  }

  void note(const std::vector<size_t>& calls, const std::optional<std::string>& doubt) {
    for (const size_t call : calls) {
      std::string& noted = outcomes_[call].second;
      if (!noted.empty()) noted = doubt.value_or("");
    }
  }

  void blame(size_t at, size_t step, const std::vector<size_t>& calls) {
    Finding& finding = report_.finding.value();
    finding.op = evidence_.op_at(step);
    finding.step = step;
    if (at != step) finding.message += fmt::format("\nin the trace that step {} executes", at);
    std::set<size_t> unseen;
    for (const size_t call : calls) unseen.insert(outcomes_[call].first.step);
    unseen.erase(step);
    if (unseen.empty()) return;
    finding.message += fmt::format("\nthe cause may also be step {}, whose result was not seen",
                                   fmt::join(unseen, " or "));
  }

  void check_untouched(TensorId id, const HostTensor& values) {
    report_.finding = compare(evidence_, id, {*tensors_[id].belief.centre}, values);
    if (!report_.finding) return;
    report_.finding->kind = FindingKind::clobbered;
    report_.finding->message =
        "a tensor changed after it was last written: at the end " + report_.finding->message;
  }

  const Evidence& evidence_;
  std::vector<Known> tensors_;
  /// For each result of each call that ran.
  std::vector<std::pair<Execution, std::string>> outcomes_;
  ValueReport report_;
};

}  // namespace

ValueReport check_values(const Evidence& evidence) { return ValueChecker(evidence).check(); }

}  // namespace tilecheck
