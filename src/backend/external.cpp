#include "backend/external.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cstring>
#include <utility>

#include "backend/child_process.hpp"
#include "backend/protocol.hpp"

namespace tilecheck {
namespace {

/// Opening a device can take far longer than any op, so a short --timeout does not apply.
constexpr double kSecondsToStart = 120;
constexpr double kSecondsToDie = 5;
constexpr int kRestartAttempts = 3;
/// That of timeout(1). A backend with a watchdog of its own reports a hang this way.
constexpr int kHangStatus = 124;

/// Plays one case. Throws ChildLost, and `run` then holds what was seen until that.
class Conversation {
 public:
  Conversation(ChildProcess& child, double timeout, const Case& test_case, const Plan& plan,
               Run& run)
      : child_(child), timeout_(timeout), case_(test_case), plan_(plan), run_(run) {
    for (size_t index = 0; index < case_.steps.size(); ++index) {
      if (case_.steps[index].queue == 0) continue;
      stretch_begin_ = std::min(stretch_begin_, index);
      stretch_end_ = index;
    }
  }

  void play() {
    for (size_t index = 0; index < case_.steps.size() && !run_.refusal; ++index) {
      step_ = index;
      issue(index);
      if (may_look_after(index)) take_snapshots();
    }
    for (const auto& [id, snapshot] : latest_) {
      if (run_.refusal) break;
      // With nothing run since, a second look could show nothing new.
      SharedTensor values = id == just_fetched_ ? snapshot : fetch(id);
      if (values) run_.final_values[id] = *values == *snapshot ? snapshot : values;
    }
    ask(protocol::reset_request(), false);
  }

  /// The last step that was sent.
  std::optional<size_t> step() const { return step_; }

 private:
  /// A read-back waits for the device, which would hide races between queues.
  bool may_look_after(size_t index) const {
    const bool capturing = plan_.steps[index].captured || case_.steps[index].op == Op::begin_trace;
    return !capturing && (index < stretch_begin_ || index >= stretch_end_);
  }

  protocol::Reply ask(const std::string& request, bool for_tensor) {
    child_.allow(timeout_);
    child_.write(request);
    try {
      protocol::Reply reply = protocol::read_reply(child_.read_line(), for_tensor);
      if (reply.refusal && !run_.refusal) (run_.refusal = reply.refusal)->step = step_;
      return reply;
    } catch (const InvalidInput& error) {
      throw ChildLost(ChildLost::Cause::nonsense, error.what());
    }
  }

  void issue(size_t index) {
    child_.forget_errors();
    just_fetched_.reset();
    protocol::Reply reply = ask(protocol::step_request(case_, plan_, index), false);
    if (reply.refusal) return;
    run_.steps[index].claimed_sizes = std::move(reply.sizes);
    const PlannedStep& planned = plan_.steps[index];
    if (!planned.captured) note_execution(index, index);
    for (size_t step = planned.trace_begin; step < planned.trace_end; ++step)
      note_execution(index, step);
    if (planned.captured && !planned.result) note_execution(index, index);
  }

  void note_execution(size_t at, size_t step) {
    const PlannedStep& planned = plan_.steps[step];
    if (planned.result) unseen_[*planned.result] = {at, step};
    if (case_.steps[step].op != Op::deallocate) return;
    for (const TensorId id : planned.inputs) {
      freed_.push_back(id);
      latest_.erase(id);
    }
  }

  void take_snapshots() {
    for (const auto& [id, execution] : std::exchange(unseen_, {})) {
      if (run_.refusal || std::ranges::count(freed_, id) > 0) continue;
      if (const SharedTensor values = fetch(id)) latest_[id] = run_.snapshots[execution] = values;
      just_fetched_ = id;
    }
  }

  /// Null if it is refused.
  SharedTensor fetch(TensorId id) {
    protocol::Reply reply = ask(protocol::fetch_request(plan_.tensors[id].name), true);
    if (reply.refusal) return nullptr;
    const std::string bytes = child_.read(reply.bytes);
    reply.tensor.words.resize(bytes.size() / 4);
    if (!bytes.empty()) std::memcpy(reply.tensor.words.data(), bytes.data(), bytes.size());
    return std::make_shared<const HostTensor>(std::move(reply.tensor));
  }

  ChildProcess& child_;
  double timeout_;
  const Case& case_;
  const Plan& plan_;
  Run& run_;
  /// From the first step on the second queue to the last.
  size_t stretch_begin_ = SIZE_MAX;
  size_t stretch_end_ = 0;
  std::optional<size_t> step_;
  /// Tensors written since the last look, with what wrote each last.
  std::map<TensorId, Execution> unseen_;
  std::map<TensorId, SharedTensor> latest_;
  std::vector<TensorId> freed_;
  std::optional<TensorId> just_fetched_;
};

/// The first words of the last line, without numbers, which change as a case shrinks.
std::string gist_of(const std::string& errors) {
  constexpr size_t kLength = 64;
  std::string gist;
  std::string word;
  for (const char c : errors.substr(errors.rfind('\n') + 1) + " ") {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      word += c;
      continue;
    }
    if (gist.size() + word.size() > kLength) break;
    if (!word.empty() && word.find_first_of("0123456789") == std::string::npos)
      gist += (gist.empty() ? "" : "_") + word;
    word.clear();
  }
  return gist;
}

/// Ends the child, and says what became of it.
Finding post_mortem(ChildProcess& child, const ChildLost& lost, double timeout) {
  const std::optional<int> status =
      child.end(lost.cause == ChildLost::Cause::ended ? kSecondsToDie : 0);
  const std::string errors = child.last_errors();
  Finding finding{.kind = FindingKind::crash};
  if (lost.cause == ChildLost::Cause::nonsense) {
    finding = {.kind = FindingKind::bad_reply,
               .message = "the backend broke the protocol: " + lost.said};
  } else if (lost.cause == ChildLost::Cause::silent) {
    finding = {.kind = FindingKind::hang,
               .message = fmt::format("the backend gave no whole reply in {} s", timeout)};
  } else if (!status) {
    finding = {.kind = FindingKind::bad_reply, .message = "the backend closed its output"};
  } else if (*status == kHangStatus) {
    finding = {.kind = FindingKind::hang, .message = "the backend's own watchdog ended it"};
  } else if (*status > 128 && *status <= 128 + SIGRTMAX) {
    finding.detail = fmt::format("signal_{}", *status - 128);
    finding.message = fmt::format("the backend was killed by signal {}", *status - 128);
  } else {
    finding.detail = gist_of(errors);
    finding.message = fmt::format("the backend exited with status {}", *status);
  }
  if (!errors.empty()) finding.message += "; its last error lines:\n" + errors;
  return finding;
}

class External : public Backend {
 public:
  External(std::vector<std::string> command, double timeout)
      : command_(std::move(command)), timeout_(timeout), greeting_(start()) {}

  const Capabilities& capabilities() const override { return greeting_.capabilities; }

  bool start_afresh() override {
    if (cases_run_ <= 1) return false;
    child_.reset();
    cases_run_ = 0;
    return true;
  }

  Run run(const Case& test_case, const Plan& plan, RunOptions /*options*/) override {
    Run run;
    run.steps.resize(test_case.steps.size());
    if (!child_) restart();
    ++cases_run_;
    Conversation conversation(*child_, timeout_, test_case, plan, run);
    try {
      conversation.play();
    } catch (const ChildLost& lost) {
      record_loss(lost, conversation.step(), run);
    }
    return run;
  }

 private:
  protocol::Greeting start() {
    child_ = std::make_unique<ChildProcess>(command_);
    cases_run_ = 0;
    const double seconds = std::max(timeout_, kSecondsToStart);
    child_->allow(seconds);
    try {
      return protocol::read_greeting(child_->read_line());
    } catch (const ChildLost& lost) {
      throw HarnessError("before its greeting, " + post_mortem(*child_, lost, seconds).message);
    } catch (const InvalidInput& error) {
      throw HarnessError(std::string("cannot use the backend: ") + error.what());
    }
  }

  void restart() {
    for (int attempt = 1;; ++attempt) {
      try {
        start();
        return;
      } catch (const HarnessError&) {
        child_.reset();
        if (attempt == kRestartAttempts) throw;
      }
    }
  }

  void record_loss(const ChildLost& lost, std::optional<size_t> step, Run& run) {
    Finding finding = post_mortem(*child_, lost, timeout_);
    finding.step = step;
    const std::string errors = child_->last_errors();
    child_.reset();
    for (const std::string& sign : greeting_.setup_errors) {
      const size_t at = errors.find(sign);
      if (at == std::string::npos) continue;
      run.refusal = {step, errors.substr(at, errors.find('\n', at) - at), true};
      return;
    }
    run.refusal.reset();
    run.fault = std::move(finding);
  }

  std::vector<std::string> command_;
  double timeout_;
  std::unique_ptr<ChildProcess> child_;
  /// By the latest child, alive or not.
  int64_t cases_run_ = 0;
  protocol::Greeting greeting_;
};

}  // namespace

std::unique_ptr<Backend> make_external(std::vector<std::string> command, double timeout) {
  return std::make_unique<External>(std::move(command), timeout);
}

}  // namespace tilecheck
