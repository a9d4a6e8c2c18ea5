#include "case/validate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "case/declaration.hpp"
#include "case/limits.hpp"
#include "case/rules.hpp"

namespace tilecheck {
namespace {

void check_form(const Step& step) {
  const OpSignature& signature = signature_of(step.op);
  const int64_t least = signature.least_inputs();
  const int64_t most = signature.most_inputs();
  if (const int64_t count = std::ssize(step.in); count < least || count > most) {
    reject("in", "{} takes {}{} input{}, not {}", signature.name, least,
           most == least ? "" : fmt::format(" to {}", most), most == 1 ? "" : "s", count);
  }
  if (step.queue != 0 && step.queue != 1) reject("queue", "{} is neither 0 nor 1", step.queue);
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type == AttributeType::name)
      check_name(attribute.key.c_str(), step.text(attribute.key));
  }
  for (const std::string& name : step.out) check_name(step.into ? "into" : "out", name);
  if (step.op == Op::write && !step.into) reject("out", "write takes \"into\"");
  if (step.into && (step.op == Op::input || step.op == Op::read || signature.has_several_results ||
                    signature.declaration))
    reject("into", "{} takes \"out\"", signature.name);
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
  if (plan_.tensors[found->second].is_spent)
    reject(key, "a declared op has made or overwritten {}, and no later step can use it",
           in_quotes(name));
  return found->second;
}

std::vector<const TensorType*> Planner::input_types(const Step& step) const {
  std::vector<const TensorType*> types(step.in.size());
  std::ranges::transform(step.in, types.begin(),
                         [&](const std::string& name) { return find(name); });
  return types;
}

void Planner::check_names_are_new(const Step& step, size_t results) const {
  if (step.out.size() != results)
    reject("out", "the call has {} results, but the list names {}", results, step.out.size());
  for (const std::string& name : step.out) {
    if (std::ranges::count(step.out, name) > 1)
      reject("out", "{} is listed twice", in_quotes(name));
    const auto taken = ids_.find(name);
    if (taken == ids_.end()) continue;
    reject("out", "step {} made {} already; \"into\" writes an existing tensor",
           plan_.tensors[taken->second].origin, in_quotes(name));
  }
}

void Planner::plan_target(const Step& step, PlannedStep& planned) const {
  const TensorId target = resolve("into", step.out.at(0));
  planned.results = {target, target + 1};
  if (step.op == Op::write) return check_data(step.data, plan_.type(target));
  if (std::ranges::count(planned.inputs, target) > 0 && !signature_of(step.op).works_in_place)
    reject("into", "{} cannot write over its own input", name_of(step.op));
  result_types(step, plan_.types(planned.inputs), &plan_.type(target), plan_.chip);
}

void Planner::plan_results(const Step& step, PlannedStep& planned) {
  std::vector<TensorType> types =
      step.op == Op::read ? std::vector{plan_.type(planned.inputs[0])}
                          : result_types(step, plan_.types(planned.inputs), nullptr, plan_.chip);
  check_names_are_new(step, types.size());
  if (step.op == Op::input) check_data(step.data, types[0]);
  planned.results = {plan_.tensors.size(), plan_.tensors.size() + types.size()};
  for (size_t i = 0; i < types.size(); ++i) {
    ids_[step.out[i]] = plan_.tensors.size();
    plan_.tensors.push_back(
        {step.out[i], std::move(types[i]), plan_.steps.size(), step.op == Op::read});
  }
  if (declaration_of(step.op) == nullptr) return;
  for (const size_t place : overwritten_inputs(step, plan_.types(planned.inputs)))
    planned.overwritten.push_back(planned.inputs[place]);
  for (const TensorId id : planned.overwritten) plan_.tensors[id].is_spent = true;
  for (const TensorId id : planned.results) plan_.tensors[id].is_spent = true;
}

void Planner::plan_trace(const Step& step, PlannedStep& planned) {
  const size_t index = plan_.steps.size();
  const std::string name = step.text("trace");
  if (step.op == Op::begin_trace) {
    if (open_trace_) reject("trace", "{} is still being captured", in_quotes(*open_trace_));
    if (traces_.contains(name)) reject("trace", "{} exists already", in_quotes(name));
    open_trace_ = name;
    traces_[name] = {index + 1, index + 1};
    return;
  }
  const auto found = traces_.find(name);
  if (found == traces_.end()) reject("trace", "{}", unknown_in(traces_, name, "trace"));
  if (step.op == Op::execute_trace) {
    std::tie(planned.trace_begin, planned.trace_end) = found->second;
    return;
  }
  if (open_trace_ != name) reject("trace", "{} is not being captured", in_quotes(name));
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
    if (step.into) plan_target(step, planned);
    if (!step.into && !signature_of(step.op).results.empty()) plan_results(step, planned);
    if (!is_device_op(step.op) && step.gives("trace")) plan_trace(step, planned);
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

Plan validate(const OpCase& test_case) {
  Planner planner(test_case.device);
  for (const Step& step : test_case.steps) planner.add(step);
  return std::move(planner).finish();
}

std::vector<const TensorType*> Plan::types(const std::vector<TensorId>& ids) const {
  std::vector<const TensorType*> found(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) found[i] = &type(ids[i]);
  return found;
}

}  // namespace tilecheck
