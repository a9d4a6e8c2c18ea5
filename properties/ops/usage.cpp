#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "case/rules.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

/// Follows the host through the case. Its clocks count the steps of each queue.
class UsageChecker {
 public:
  UsageChecker(const OpCase& test_case, const Plan& plan)
      : case_(test_case), plan_(plan), tensors_(plan.tensors.size()) {}

  std::optional<Finding> check() && {
    for (size_t at = 0; at < case_.steps.size() && !finding_; ++at) {
      const PlannedStep& planned = plan_.steps[at];
      check_live(at);
      if (planned.captured) {
        check_capturable(at);
      } else {
        execute(at, at);
        for (size_t step = planned.trace_begin; step < planned.trace_end; ++step) execute(at, step);
      }
      if (case_.steps[at].op == Op::begin_trace) capture_queue_ = case_.steps[at].queue;
    }
    return finding_;
  }

 private:
  /// A step's position plus 1 for each queue, or 0 for none.
  using Clock = std::array<size_t, 2>;
  struct TensorState {
    std::optional<size_t> freed_at;
    Clock last_write{};
    Clock last_use{};
    /// The step that uploaded what it holds, if one did.
    const Step* upload = nullptr;
  };

  void report(FindingKind kind, const char* detail, size_t at, std::string message) {
    if (!finding_)
      finding_ = Finding{.kind = kind, .detail = detail, .message = std::move(message), .step = at};
  }
  std::string name(TensorId id) const { return in_quotes(plan_.tensors[id].name); }

  void check_live(size_t at) {
    const auto check = [&](TensorId id) {
      if (const auto freed_at = tensors_[id].freed_at) {
        report(FindingKind::use_after_free, "", at,
               fmt::format("{} was deallocated by step {}", name(id), *freed_at));
      }
    };
    for (const TensorId id : plan_.steps[at].results) check(id);
    for (const TensorId id : plan_.steps[at].inputs) {
      check(id);
      if (case_.steps[at].op == Op::deallocate) tensors_[id].freed_at = at;
    }
  }

  void check_capturable(size_t at) {
    const Step& step = case_.steps[at];
    if (step.op == Op::deallocate) return;
    if (!is_device_op(step.op)) {
      report(FindingKind::trace_misuse, "host_step", at,
             fmt::format("a trace cannot capture {}: move it outside begin_trace and end_trace",
                         name_of(step.op)));
    } else if (step.queue != capture_queue_) {
      report(FindingKind::trace_misuse, "queue", at,
             fmt::format("the trace is being captured on queue {}, not {}", capture_queue_,
                         step.queue));
    }
  }

  void touch(size_t at, TensorId id, bool writes) {
    TensorState& tensor = tensors_[id];
    const PlannedStep& planned = plan_.steps[at];
    const size_t queue = case_.steps[at].queue;
    const size_t origin = plan_.tensors[id].origin;
    // What a trace makes for itself it may use after it is freed.
    if (tensor.freed_at && (origin < planned.trace_begin || origin >= planned.trace_end)) {
      report(
          FindingKind::use_after_free, "trace", at,
          fmt::format("the trace uses {}, which step {} deallocated", name(id), *tensor.freed_at));
    }
    if (!writes && tensor.last_write == Clock{}) {
      report(FindingKind::trace_misuse, "not_executed", at,
             fmt::format("{} holds nothing until its trace is executed: capturing runs nothing",
                         name(id)));
    }
    if (const size_t other = (writes ? tensor.last_use : tensor.last_write)[1 - queue];
        other > known_[queue]) {
      report(FindingKind::missing_event, "", at,
             fmt::format("queue {} {} {}, which step {} {} on queue {}, and nothing orders the "
                         "two: record an event on queue {} "
                         "after that step, and wait for it before this one",
                         queue, writes ? "writes" : "reads", name(id), other - 1,
                         tensor.last_write[1 - queue] == other ? "writes" : "reads", 1 - queue,
                         1 - queue));
    }
    tensor.last_use[queue] = at + 1;
    if (writes) tensor.last_write[queue] = at + 1;
  }

  /// Of computed indices nothing is known here. Where one is out of range, any result is accepted.
  void check_indices(size_t at, size_t index, TensorId id) {
    if (tensors_[id].upload == nullptr) return;
    const int64_t limit = index_limit(case_.steps[index], plan_.types(plan_.steps[index].inputs));
    if (const auto stray = stray_index(tensors_[id].upload->data, plan_.type(id), limit)) {
      report(FindingKind::out_of_bounds, "index", at,
             fmt::format(
                 R"({} holds the index {}, outside 0 to {}: give its data "low": 0 and "high": {})",
                 name(id), *stray, limit - 1, limit));
    }
  }

  void execute(size_t at, size_t index) {
    const Step& step = case_.steps[index];
    const size_t queue = case_.steps[at].queue;
    const PlannedStep& planned = plan_.steps[index];
    for (size_t i = 0; i < planned.inputs.size() && !planned.results.empty(); ++i) {
      touch(at, planned.inputs[i], false);
      if (signature_of(step.op).input(i).role == Role::indices)
        check_indices(at, index, planned.inputs[i]);
    }
    for (const TensorId id : planned.results) {
      touch(at, id, true);
      tensors_[id].upload = is_upload(step.op) ? &step : nullptr;
    }
    // An input blocks the host until it is uploaded.
    if (step.op == Op::input) known_[1 - queue] = at + 1;
    if (step.op == Op::record_event) {
      events_[step.text("event")][queue] = at + 1;
      events_[step.text("event")][1 - queue] = known_[queue];
    }
    if (step.op != Op::wait_for_event) return;
    if (!events_.contains(step.text("event"))) {
      report(FindingKind::missing_event, "never_recorded", at,
             fmt::format("no earlier step records the event {}", in_quotes(step.text("event"))));
    }
    known_[queue] = std::max(known_[queue], events_[step.text("event")][1 - queue]);
  }

  const OpCase& case_;
  const Plan& plan_;
  std::vector<TensorState> tensors_;
  /// For each queue, how much of the other it comes after.
  Clock known_{};
  std::map<std::string, Clock> events_;
  int64_t capture_queue_ = 0;
  std::optional<Finding> finding_;
};

}  // namespace

std::optional<Finding> check_usage(const Case& test_case) {
  return UsageChecker(test_case.ops(), test_case.plan()).check();
}

std::optional<int64_t> stray_index(const Data& data, const TensorType& type, int64_t limit) {
  const auto end = static_cast<double>(limit);
  if (!data.values && data.low.value_or(-1) >= 0 && data.high.value_or(INFINITY) <= end)
    return std::nullopt;
  const HostTensor indices = host_values(data, type.shape, type.dtype);
  for (size_t i = 0; i < indices.words.size(); ++i) {
    if (indices.value(i) < 0 || indices.value(i) >= end)
      return static_cast<int64_t>(indices.value(i));
  }
  return std::nullopt;
}

}  // namespace tilecheck
