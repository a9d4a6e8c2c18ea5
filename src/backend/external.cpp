
#include <fmt/format.h>
#include <algorithm>
#include <csignal>
#include <cstring>
#include <deque>
#include <utility>

#include "backend/choice.hpp"
#include "backend/conversation.hpp"
#include "case/limits.hpp"
#include "case/signature.hpp"
#include "case/validate.hpp"
#include "core/child_process.hpp"

namespace tilecheck {
namespace {

/// Opening a device can take far longer than any op, so a short --timeout does not apply.
constexpr double kSecondsToStart = 120;
constexpr double kSecondsToDie = 5;
constexpr int kRestartAttempts = 3;
/// That of timeout(1). A backend with a watchdog of its own reports a hang this way.
constexpr int kHangStatus = 124;

/// An op such as `isin` compares each element of one input with each of another.
int64_t pairs_searched(const Case& test_case) {
  const Plan& plan = test_case.plan();
  int64_t pairs = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const std::vector<TensorId>& inputs = plan.steps[i].inputs;
    if (family_of(test_case.ops().steps[i].op) != "indexing" || inputs.size() < 2) continue;
    pairs = std::max(pairs, element_count(plan.type(inputs[0]).shape) *
                                element_count(plan.type(inputs[1]).shape));
  }
  return pairs;
}

/// A large case is slow on a simulated chip, and that is no hang.
double timeout_for(const Case& test_case, double timeout) {
  const Workload work = workload_of(test_case.ops(), test_case.plan());
  // Each is a page, which takes ttsim 0.2 ms to move under fast dispatch.
  int64_t rows = 0;
  for (const PlannedTensor& tensor : test_case.plan().tensors) {
    const TensorType& type = tensor.type;
    if (type.layout == Layout::row_major)
      rows += element_count(type.shape) / std::max<int64_t>(extent_from_end(type.shape, 1), 1);
  }
  // Libraries work on indices one element at a time, which takes ttsim 0.1 ms each. A
  // declared op may be as slow.
  const bool has_indices = std::ranges::any_of(test_case.ops().steps, [](const Step& step) {
    return signature_of(step.op).has_indices() || signature_of(step.op).declaration;
  });
  const int64_t times = 1 + (work.stored_elements >> (has_indices ? 15 : 21)) +
                        (work.products >> 28) + (rows >> 15) +
                        std::min<int64_t>(pairs_searched(test_case) >> 18, 64);
  return timeout * static_cast<double>(times);
}

Finding death_of(int status, const std::string& errors) {
  if (status == kHangStatus)
    return {.kind = FindingKind::hang, .message = "the backend's own watchdog ended it"};
  if (status > 128 && status <= 128 + SIGRTMAX) {
    return {.kind = FindingKind::crash,
            .detail = fmt::format("signal_{}", status - 128),
            .message = fmt::format("the backend was killed by signal {} ({})", status - 128,
                                   strsignal(status - 128))};
  }
  return {.kind = FindingKind::crash,
          .detail = gist_of(errors),
          .message = fmt::format("the backend exited with status {}", status)};
}

Finding with_errors(Finding finding, const std::string& errors) {
  if (!errors.empty()) finding.message += "; its last error lines:\n" + errors;
  return finding;
}

/// Ends the child, and says what became of it.
Finding post_mortem(ChildProcess& child, const ChildLost& lost, double timeout) {
  if (lost.cause == ChildLost::Cause::ended && !child.is_our_child()) {
    return {.kind = FindingKind::crash,
            .message = "the test's process ended in this call; `tilecheck replay --ops` shows why"};
  }
  const std::optional<int> status =
      child.end(lost.cause == ChildLost::Cause::ended ? kSecondsToDie : 0);
  const std::string errors = child.last_errors();
  Finding finding{.kind = FindingKind::bad_reply, .message = "the backend closed its output"};
  if (lost.cause == ChildLost::Cause::nonsense) {
    finding.message = "the backend broke the protocol: " + lost.said;
  } else if (lost.cause == ChildLost::Cause::silent) {
    finding = {.kind = FindingKind::hang,
               .message = fmt::format("the backend gave no whole reply in {:g} s", timeout)};
  } else if (status) {
    finding = death_of(*status, errors);
  }
  return with_errors(std::move(finding), errors);
}

class External : public Backend {
 public:
  using Connect = std::function<std::unique_ptr<ChildProcess>()>;

  External(Connect connect, double timeout)
      : connect_(std::move(connect)), timeout_(timeout), greeting_(start()) {}

  const Capabilities& capabilities() const override { return greeting_.capabilities; }
  void start_afresh() override { needs_restart_ = needs_restart_ || !is_new_; }

  History history() const override {
    if (cases_run_.empty()) return {};
    return {cases_run_.begin(), cases_run_.end() - 1};
  }

  Run run(const Case& test_case, RunOptions options) override {
    if (needs_restart_) restart();
    if (std::exchange(is_new_, false)) cases_run_.clear();
    if (!options.is_preview) {
      if (std::ssize(cases_run_) > limits::kHistory) cases_run_.pop_front();
      cases_run_.push_back(Case().with_subject_of(test_case));
    }
    Run run(test_case.plan());
    const double timeout = timeout_for(test_case, timeout_);
    Conversation conversation(*child_, timeout, test_case.ops(), test_case.plan(), run);
    try {
      options.is_preview ? conversation.preview() : conversation.play();
    } catch (const WorkerLost& lost) {
      record_loss(finding_of(lost.reply), conversation.step(), run);
    } catch (const ChildLost& lost) {
      Finding finding = post_mortem(*child_, lost, timeout);
      child_.reset();
      record_loss(std::move(finding), conversation.step(), run);
    }
    return run;
  }

 private:
  protocol::Greeting start() {
    child_.reset();
    child_ = connect_();
    const double seconds = std::max(timeout_, kSecondsToStart);
    child_->allow(seconds);
    try {
      return protocol::read_greeting(child_->read_line());
    } catch (const ChildLost& lost) {
      const std::string cause = post_mortem(*child_, lost, seconds).message;
      child_.reset();
      throw HarnessError("before its greeting, " + cause);
    } catch (const InvalidInput& error) {
      child_.reset();
      throw HarnessError(std::string("cannot use the backend: ") + error.what());
    }
  }

  bool restarts_itself() {
    if (!child_ || !greeting_.restarts) return false;
    try {
      child_->allow(std::max(timeout_, kSecondsToStart));
      child_->write(protocol::restart_request());
      const protocol::Reply reply = protocol::read_reply(child_->read_line(), false);
      return !reply.refusal && !reply.failure && !reply.ended;
    } catch (const ChildLost&) {
      return false;
    } catch (const InvalidInput&) {
      return false;
    }
  }

  void restart() {
    for (int attempt = 1; !restarts_itself(); ++attempt) {
      try {
        start();
        break;
      } catch (const HarnessError& error) {
        if (attempt == kRestartAttempts)
          throw HarnessError(std::string("the backend cannot start again: ") + error.what());
      }
    }
    needs_restart_ = false;
    is_new_ = true;
  }

  Finding finding_of(const protocol::Reply& reply) {
    if (!reply.ended) return reply.failure.value();
    const std::string errors = child_->last_errors();
    return with_errors(death_of(*reply.ended, errors), errors);
  }

  std::optional<std::string> setup_error_in(const std::string& text) const {
    for (const std::string& sign : greeting_.setup_errors) {
      if (const size_t at = text.find(sign); at != std::string::npos)
        return text.substr(at, text.find('\n', at) - at);
    }
    return std::nullopt;
  }

  /// It restarts at once, so that a device that is gone for good is put down to the right case.
  void record_loss(Finding finding, std::optional<size_t> step, Run& run) {
    needs_restart_ = true;
    if (const auto reason = setup_error_in(finding.message)) {
      run.refusal = {step, *reason, true};
      return;
    }
    try {
      restart();
    } catch (const HarnessError&) {
      finding.lost_device = true;
    }
    finding.step = step;
    run.refusal.reset();
    run.fault = std::move(finding);
  }

  Connect connect_;
  double timeout_;
  std::unique_ptr<ChildProcess> child_;
  bool needs_restart_ = false;
  /// The process has run nothing, and `cases_run_` is still that of the one before.
  bool is_new_ = true;
  std::deque<Case> cases_run_;
  protocol::Greeting greeting_;
};

}  // namespace

std::unique_ptr<Backend> make_external(std::vector<std::string> command, double timeout) {
  return std::make_unique<External>(
      [command = std::move(command)] { return std::make_unique<ChildProcess>(command); }, timeout);
}

std::unique_ptr<Backend> make_peer(int socket, double timeout) {
  const auto connect = [socket, is_used = false]() mutable {
    if (std::exchange(is_used, true)) throw HarnessError("it was the test's own process");
    return std::make_unique<ChildProcess>(socket);
  };
  return std::make_unique<External>(connect, timeout);
}

}  // namespace tilecheck
