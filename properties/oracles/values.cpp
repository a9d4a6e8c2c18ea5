#include <fmt/format.h>

#include <cmath>

#include "case/fill.hpp"
#include "properties/oracles/oracles.hpp"
#include "properties/oracles/stand_in.hpp"
#include "ref/tensix.hpp"

namespace tilecheck {
namespace {

std::string value_text(const HostTensor& tensor, size_t position) {
  if (is_float(tensor.dtype)) return fmt::format("{}", as_float(tensor.words[position]));
  return fmt::format("{}", static_cast<int64_t>(tensor.value(position)));
}

void add_place(Finding& finding, const Evidence& evidence, TensorId id, size_t position) {
  const PlannedTensor& tensor = evidence.plan.tensors[id];
  finding.buffer = tensor.name;
  const std::optional<Allocation>& allocation = evidence.run.steps[tensor.origin].allocation;
  if (!allocation) return;
  const ElementPlace place = allocation->place_of(static_cast<int64_t>(position));
  finding.core = to_text(tensor.type.memory.buffer_type, place.core);
  finding.address = allocation->address + place.offset;
  finding.message += fmt::format("\nit lives in page {}, {}, at address {:#x}", place.page,
                                 finding.core, *finding.address);
}

/// Tells a lost NaN and lost precision from plainly wrong data. They are different bugs, and
/// shrinking must not slip from one to another.
std::string symptom_of(const ref::Expected& expected, const HostTensor& got) {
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

/// Whether there is just one right result. A computed zero may have either sign.
bool is_determined(const ref::Expected& expected) {
  if (!expected.unconstrained.empty()) return false;
  if (expected.zero_has_either_sign &&
      std::ranges::count(expected.nearest.words, 0.0F, as_float) > 0)
    return false;
  for (size_t i = 0; i < expected.low.size(); ++i) {
    if (expected.low[i] < expected.high[i] || expected.low[i] == 0) return false;
  }
  return true;
}

std::optional<Finding> compare(const Evidence& evidence, TensorId id, const ref::Expected& expected,
                               const HostTensor& got) {
  const HostTensor& nearest = expected.nearest;
  const std::string& name = evidence.plan.tensors[id].name;
  if (got.shape != nearest.shape || got.dtype != nearest.dtype) {
    return Finding{
        .kind = FindingKind::wrong_shape,
        .message = fmt::format("{} is {} {}, but should be {} {}", name, to_text(got.shape),
                               name_of(got.dtype), to_text(nearest.shape), name_of(nearest.dtype)),
        .buffer = name};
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
  if (wrong == 0) return std::nullopt;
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
  if (evidence.external) finding.detail = symptom_of(expected, got);
  add_place(finding, evidence, id, first);
  return finding;
}

class ValueChecker {
 public:
  explicit ValueChecker(const Evidence& evidence)
      : evidence_(evidence), current_(evidence.plan.tensors.size()) {}

  std::optional<Finding> check() && {
    for_each_execution(evidence_.plan, [&](size_t at, size_t step) {
      const std::optional<TensorId> result = evidence_.plan.steps[step].result;
      if (result && !finding_) judge(at, step, *result);
    });
    for (const auto& [id, values] : evidence_.run.final_values) {
      if (!finding_ && current_[id] && current_[id] != values) check_untouched(id, *values);
    }
    return finding_;
  }

 private:
  /// Nothing, if an input is unknown.
  std::optional<ref::Expected> expect(size_t index, const TensorType& type) const {
    const Step& step = evidence_.test_case.steps[index];
    if (step.op == Op::input || step.op == Op::write)
      return ref::Expected{ref::stored(host_values(step.data, type.shape, type.dtype))};
    std::vector<const HostTensor*> inputs;
    for (const TensorId id : evidence_.plan.steps[index].inputs) {
      if (!current_[id]) return std::nullopt;
      inputs.push_back(current_[id].get());
    }
    if (evidence_.stand_in != nullptr && is_device_op(step.op))
      return expected_of(*evidence_.stand_in, step, inputs, type);
    return ref::evaluate(evidence_.arithmetic, step, inputs, type.dtype);
  }

  /// Inside a trace or a two-queue stretch nothing is read back. The right result then stands in,
  /// so that the next step that is seen answers for both.
  void assume_right(size_t at, size_t step, TensorId result) {
    std::optional<ref::Expected> expected;
    if (!evidence_.cut_off(at)) expected = expect(step, evidence_.plan.type(result));
    current_[result] = expected && is_determined(*expected)
                           ? std::make_shared<const HostTensor>(std::move(expected->nearest))
                           : nullptr;
  }

  void judge(size_t at, size_t step, TensorId result) {
    const auto snapshot = evidence_.run.snapshots.find({at, step});
    if (snapshot == evidence_.run.snapshots.end()) return assume_right(at, step, result);
    if (const auto expected = expect(step, evidence_.plan.type(result))) {
      finding_ = compare(evidence_, result, *expected, *snapshot->second);
    }
    current_[result] = snapshot->second;
    if (!finding_) return;
    finding_->op = evidence_.op_at(step);
    finding_->step = step;
    if (at != step) finding_->message += fmt::format("\nin the trace that step {} executes", at);
  }

  void check_untouched(TensorId id, const HostTensor& values) {
    finding_ = compare(evidence_, id, {*current_[id]}, values);
    if (!finding_) return;
    finding_->kind = FindingKind::clobbered;
    finding_->message =
        "a tensor changed after it was last written: at the end " + finding_->message;
  }

  const Evidence& evidence_;
  std::vector<SharedTensor> current_;
  std::optional<Finding> finding_;
};

}  // namespace

std::optional<Finding> check_values(const Evidence& evidence) {
  return ValueChecker(evidence).check();
}

}  // namespace tilecheck
