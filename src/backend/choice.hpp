#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "faults/faults.hpp"

namespace tilecheck {

inline constexpr double kDefaultTimeout = 60;

std::unique_ptr<Backend> make_simulator(Faults faults = {});

struct OpCall;
using OpRunner = std::function<void(const OpCall&)>;
/// With `runner` in the place of our ops. It is not called for an empty result.
std::unique_ptr<Backend> make_simulator(Capabilities offer, OpRunner runner);

/// A child process that speaks the protocol of docs/backends.md, and is restarted whenever it is
/// lost. `timeout` is the seconds that one reply may take in a small case. Throws HarnessError if
/// it cannot start.
std::unique_ptr<Backend> make_external(std::vector<std::string> command, double timeout);
/// The same, for the process that started us and holds the other end of this socket.
std::unique_ptr<Backend> make_peer(int socket, double timeout);

/// The options that say what to test, as they were typed.
struct BackendChoice {
  std::string backend = "sim";
  std::string python = "python3";
  /// For `metal`, its chip.
  std::string arch{};
  std::optional<double> timeout{};
  std::vector<std::string> faults{};
  /// The Python files that declare ops.
  std::vector<std::string> op_files{};
  /// From `tilecheck.check`, which serves them itself: sockets to the declarations and the backend.
  std::vector<int> peers{};
  /// Set by a kernel author's executable, in place of --backend.
  BackendFactory own_backend{};
  /// The name of such an executable, where the commands that are shown are for it and not for us.
  std::string program{};
};

/// --backend, spelt properly. Throws InvalidInput.
std::string backend_name(const BackendChoice& choice);

/// `ttnn` or `metal`.
bool runs_ttnn(const BackendChoice& choice);

/// Both throw InvalidInput for an unknown name.
Faults faults_of(const BackendChoice& choice);
BackendFactory backend_factory(const BackendChoice& choice);

/// The command that runs a module of our Python package with the interpreter of --python.
std::vector<std::string> python_command(const BackendChoice& choice, const std::string& module);

/// The first word of a shell command that runs us.
std::string launcher(const BackendChoice& choice);

/// The shell command that replays a file under the same backend and faults.
std::string replay_command(const BackendChoice& choice, const std::string& file);

}  // namespace tilecheck
