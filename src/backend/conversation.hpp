#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/protocol.hpp"
#include "core/child_process.hpp"

namespace tilecheck {

/// A backend's reply that its library has failed, or that the process behind it has ended.
struct WorkerLost : std::exception {
  explicit WorkerLost(protocol::Reply said) : reply(std::move(said)) {}
  protocol::Reply reply;
};

/// Plays one case to a backend's process.
class Conversation {
 public:
  /// `timeout` is the seconds that one reply may take.
  Conversation(ChildProcess& child, double timeout, const OpCase& test_case, const Plan& plan,
               Run& run);

  /// Throws ChildLost or WorkerLost, and the run then holds what was seen until that.
  void play();
  /// Likewise, but see RunOptions::is_preview.
  void preview();
  /// The last step that was sent.
  std::optional<size_t> step() const { return step_; }

 private:
  struct Fetched {
    /// Null if the run has stopped.
    SharedTensor values;
    std::string unknown;
  };

  bool has_stopped() const { return run_.refusal || run_.fault; }
  bool may_look_after(size_t index) const;
  protocol::Reply ask(const std::string& request, bool for_tensor);
  void issue(size_t index, bool is_preview);
  void note_execution(size_t at, size_t step);
  void take_snapshots();
  Fetched fetch(TensorId id);
  std::string read_values(size_t bytes);

  ChildProcess& child_;
  double timeout_;
  const OpCase& case_;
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

}  // namespace tilecheck
