#include "case/validate.hpp"

#include <algorithm>

#include "case/kernel.hpp"
#include "case/limits.hpp"
#include "case/op_rules.hpp"
#include "case/rule.hpp"
#include "case/type_rules.hpp"

namespace tilecheck {
namespace {

void check_name(const char* key, const std::string& name) {
  if (name.empty() || std::ssize(name) > limits::kNameBytes ||
      std::ranges::any_of(name, is_control)) {
    reject(key, "a name has 1 to {} bytes and no control character", limits::kNameBytes);
  }
}

void check_form(const Step& step) {
  const OpSignature& signature = signature_of(step.op);
  const int64_t count = std::ssize(step.in);
  if (count < signature.min_inputs || count > signature.max_inputs) {
    const std::string most = signature.max_inputs == signature.min_inputs
                                 ? ""
                                 : fmt::format(" to {}", signature.max_inputs);
    reject("in", "{} takes {}{} input{}, not {}", signature.name, signature.min_inputs, most,
           signature.max_inputs == 1 ? "" : "s", count);
  }
  if (step.queue != 0 && step.queue != 1) reject("queue", "{} is neither 0 nor 1", step.queue);
  if (signature.takes(Attribute::event)) check_name("event", step.event);
  if (signature.takes(Attribute::trace)) check_name("trace", step.trace);
  if (has_result(step.op)) check_name(step.into ? "into" : "out", step.out);
  if (step.op == Op::write && !step.into) reject("out", "write takes \"into\"");
  if ((step.op == Op::input || step.op == Op::read) && step.into) {
    reject("into", "{} takes \"out\"", signature.name);
  }
}

void check_repetition(const Case& test_case) {
  if (test_case.repeat < 1 || test_case.repeat > limits::kRepeat)
    reject("repeat", "{} is outside 1 to {}", test_case.repeat, limits::kRepeat);
  if (std::ssize(test_case.history) > limits::kHistory)
    reject("history", "more than the limit of {} cases", limits::kHistory);
  for (size_t index = 0; index < test_case.history.size(); ++index) {
    const Case& earlier = test_case.history[index];
    if (earlier.kernel || !earlier.history.empty() || earlier.repeat != 1)
      reject("history", R"(an earlier case takes no "kernel", "history" or "repeat")");
    try {
      validate(earlier);
    } catch (const InvalidInput& error) {
      throw InvalidInput(fmt::format("history[{}]", index), error.what());
    }
  }
}

template <class Map>
std::string unknown_in(const Map& known, const std::string& name, std::string_view what) {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const auto& entry : known) names.push_back(entry.first);
  return unknown_name(name, names, what);
}

}  // namespace

Planner::Planner(const DeviceConfig& device) : plan_{chip_of(device)} { check_device(device); }

const TensorType* Planner::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? nullptr : &plan_.type(found->second);
}

TensorId Planner::resolve(const char* key, const std::string& name) const {
  const auto found = ids_.find(name);
  if (found == ids_.end()) reject(key, "{}", unknown_in(ids_, name, "tensor"));
  if (plan_.tensors[found->second].on_host) {
    reject(key, "{} is a host copy made by read, not a device tensor", in_quotes(name));
  }
  return found->second;
}

void Planner::plan_result(const Step& step, PlannedStep& planned) {
  const TensorType* target = nullptr;
  if (step.into) {
    planned.result = resolve("into", step.out);
    target = &plan_.type(*planned.result);
    if (std::ranges::count(step.in, step.out) > 0 && !works_in_place(step.op)) {
      reject("into", "{} cannot write over its own input", name_of(step.op));
    }
  } else if (const auto taken = ids_.find(step.out); taken != ids_.end()) {
    reject("out", "step {} made {} already; \"into\" writes an existing tensor",
           plan_.tensors[taken->second].origin, in_quotes(step.out));
  }
  if (step.op == Op::write) return check_data(step.data, plan_.type(planned.result.value()));

  std::vector<const TensorType*> inputs;
  inputs.reserve(planned.inputs.size());
  for (const TensorId id : planned.inputs) inputs.push_back(&plan_.type(id));
  TensorType type =
      step.op == Op::read ? *inputs[0] : result_type(step, inputs, target, plan_.chip);
  if (step.op == Op::input) check_data(step.data, type);
  if (step.into) return;
  planned.result = ids_[step.out] = plan_.tensors.size();
  plan_.tensors.push_back({step.out, std::move(type), plan_.steps.size(), step.op == Op::read});
}

void Planner::plan_trace(const Step& step, PlannedStep& planned) {
  const size_t index = plan_.steps.size();
  if (step.op == Op::begin_trace) {
    if (open_trace_) reject("trace", "{} is still being captured", in_quotes(*open_trace_));
    if (traces_.contains(step.trace)) reject("trace", "{} exists already", in_quotes(step.trace));
    open_trace_ = step.trace;
    traces_[step.trace] = {index + 1, index + 1};
    return;
  }
  const auto found = traces_.find(step.trace);
  if (found == traces_.end()) reject("trace", "{}", unknown_in(traces_, step.trace, "trace"));
  if (step.op == Op::execute_trace) {
    std::tie(planned.trace_begin, planned.trace_end) = found->second;
    return;
  }
  if (open_trace_ != step.trace) reject("trace", "{} is not being captured", in_quotes(step.trace));
  found->second.second = index;
  open_trace_.reset();
  planned.captured = false;
}

void Planner::add(const Step& step) {
  const size_t index = plan_.steps.size();
  try {
    if (index >= limits::kSteps) reject("", "more than the limit of {} steps", limits::kSteps);
    check_form(step);
    PlannedStep planned{.captured = open_trace_.has_value()};
    for (const std::string& name : step.in) planned.inputs.push_back(resolve("in", name));
    if (has_result(step.op)) plan_result(step, planned);
    if (signature_of(step.op).takes(Attribute::trace)) plan_trace(step, planned);
    plan_.steps.push_back(std::move(planned));
  } catch (const BrokenRule& rule) {
    throw InvalidStep(index, fmt::format("steps[{}] ({})", index, name_of(step.op)), rule.what());
  }
}

Plan Planner::finish() && {
  if (open_trace_) {
    const size_t begin = traces_.at(*open_trace_).first - 1;
    throw InvalidStep(begin, fmt::format("steps[{}] (begin_trace)", begin),
                      in_quotes(*open_trace_) + " has no end_trace");
  }
  return std::move(plan_);
}

Plan validate(const Case& test_case) {
  if (test_case.kernel) loops::validate(*test_case.kernel);
  check_repetition(test_case);
  Planner planner(test_case.device);
  for (const Step& step : test_case.steps) planner.add(step);
  return std::move(planner).finish();
}

std::optional<Plan> try_validate(const Case& test_case) {
  try {
    return validate(test_case);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

}  // namespace tilecheck
