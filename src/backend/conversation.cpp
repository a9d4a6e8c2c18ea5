#include "backend/conversation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace tilecheck {

Conversation::Conversation(ChildProcess& child, double timeout, const OpCase& test_case,
                           const Plan& plan, Run& run)
    : child_(child), timeout_(timeout), case_(test_case), plan_(plan), run_(run) {
  for (size_t index = 0; index < case_.steps.size(); ++index) {
    if (case_.steps[index].queue == 0) continue;
    stretch_begin_ = std::min(stretch_begin_, index);
    stretch_end_ = index;
  }
}

void Conversation::play() {
  for (size_t index = 0; index < case_.steps.size() && !has_stopped(); ++index) {
    issue(index, false);
    if (may_look_after(index)) take_snapshots();
  }
  for (const auto& [id, snapshot] : latest_) {
    if (has_stopped()) break;
    // With nothing run since, a second look could show nothing new.
    SharedTensor values = id == just_fetched_ ? snapshot : fetch(id).values;
    if (values) run_.final_values[id] = *values == *snapshot ? snapshot : values;
  }
  ask(protocol::reset_request(), false);
}

void Conversation::preview() {
  for (size_t index = 0; index < case_.steps.size() && !has_stopped(); ++index) issue(index, true);
  ask(protocol::reset_request(), false);
}

/// A read-back waits for the device, which would hide races between queues.
bool Conversation::may_look_after(size_t index) const {
  const bool capturing = plan_.steps[index].captured || case_.steps[index].op == Op::begin_trace;
  return !capturing && (index < stretch_begin_ || index >= stretch_end_);
}

protocol::Reply Conversation::ask(const std::string& request, bool for_tensor) {
  child_.allow(timeout_);
  child_.write(request);
  try {
    protocol::Reply reply = protocol::read_reply(child_.read_line(), for_tensor);
    if (reply.failure || reply.ended) throw WorkerLost(std::move(reply));
    if (reply.refusal && !has_stopped()) (run_.refusal = reply.refusal)->step = step_;
    if (reply.finding && !has_stopped()) (run_.fault = reply.finding)->step = step_;
    if (step_) {
      StepReport& report = run_.steps[*step_];
      add_kernel_coverage(report.kernel_lines, reply.kernel_lines);
      report.coverage.insert(report.coverage.end(), reply.coverage.begin(), reply.coverage.end());
    }
    return reply;
  } catch (const InvalidInput& error) {
    throw ChildLost(ChildLost::Cause::nonsense, error.what());
  }
}

void Conversation::issue(size_t index, bool is_preview) {
  step_ = index;
  child_.forget_errors();
  just_fetched_.reset();
  protocol::Reply reply =
      ask(protocol::step_request(case_, plan_, index, timeout_, is_preview), false);
  if (has_stopped()) return;
  run_.steps[index].compile_seconds = reply.compile_seconds;
  const PlannedStep& planned = plan_.steps[index];
  for (size_t i = 0; !case_.steps[index].into &&
                     i < std::min<size_t>(planned.results.size(), reply.results.size());
       ++i)
    run_.tensors[planned.results[i]] = std::move(reply.results[i]);
  if (!planned.captured) note_execution(index, index);
  for (size_t step = planned.trace_begin; step < planned.trace_end; ++step)
    note_execution(index, step);
  if (planned.captured && planned.results.empty()) note_execution(index, index);
}

void Conversation::note_execution(size_t at, size_t step) {
  const PlannedStep& planned = plan_.steps[step];
  for (size_t i = 0; i < planned.results.size(); ++i) unseen_[planned.results[i]] = {at, step, i};
  for (const TensorId id : planned.overwritten) latest_.erase(id);
  if (case_.steps[step].op != Op::deallocate) return;
  for (const TensorId id : planned.inputs) {
    freed_.push_back(id);
    latest_.erase(id);
  }
}

void Conversation::take_snapshots() {
  for (const auto& [id, execution] : std::exchange(unseen_, {})) {
    if (has_stopped() || std::ranges::count(freed_, id) > 0) continue;
    const auto [values, unknown] = fetch(id);
    if (values) run_.snapshots[execution] = values;
    if (!unknown.empty()) run_.unknown[execution] = unknown;
    if (values) latest_[id] = values;
    just_fetched_ = id;
  }
}

Conversation::Fetched Conversation::fetch(TensorId id) {
  protocol::Reply reply = ask(protocol::fetch_request(plan_.tensors[id].name), true);
  if (reply.refusal || reply.finding) return {};
  const std::string bytes = read_values(reply.bytes);
  reply.tensor.words.resize(bytes.size() / 4);
  if (!bytes.empty()) std::memcpy(reply.tensor.words.data(), bytes.data(), bytes.size());
  return {std::make_shared<const HostTensor>(std::move(reply.tensor)), reply.unknown};
}

std::string Conversation::read_values(size_t bytes) {
  try {
    return child_.read(bytes);
  } catch (const ChildLost& lost) {
    if (lost.cause != ChildLost::Cause::silent) throw;
    throw ChildLost(ChildLost::Cause::nonsense,
                    fmt::format("only {} of {} bytes of a tensor came in {:g} s", child_.unread(),
                                bytes, timeout_));
  }
}

}  // namespace tilecheck
