#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilecheck {

/// Starts a program with these three as its standard streams, in a process group: 0 makes a new
/// one. Throws HarnessError.
pid_t spawn(std::vector<std::string> command, const std::array<int, 3>& streams, pid_t group);

/// Waits for a child to end. Gives its exit status, with 128 plus the number for a signal, as a
/// shell does.
int wait_for(pid_t child);

/// Why talking to a child failed.
struct ChildLost : std::exception {
  enum class Cause : uint8_t { ended, silent, nonsense };

  ChildLost(Cause why, std::string what_it_said = "") : cause(why), said(std::move(what_it_said)) {}
  Cause cause;
  /// For nonsense, what is wrong with it.
  std::string said;
};

/// A child's text without the control characters, which could rewrite the user's terminal.
std::string without_controls(std::string text);

/// A process in a group of its own, with its three standard streams piped to us. No call blocks
/// past the deadline: each throws ChildLost instead.
class ChildProcess {
 public:
  /// Throws HarnessError if the program cannot be started.
  explicit ChildProcess(const std::vector<std::string>& command);
  /// Talks through an inherited socket to the process that started us, which it never ends.
  explicit ChildProcess(int socket);
  /// False for such a process, and for one that has been ended.
  bool is_our_child() const { return pid_ >= 0; }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Closes its input and gives it a moment to release its device. Then kills the group.
  ~ChildProcess();

  void allow(double seconds);
  void write(std::string_view bytes);
  /// Without the line break.
  std::string read_line();
  std::string read(size_t count);
  /// The bytes that have come and are not read.
  size_t unread() const { return received_.size(); }

  /// Kills the group after at most `grace` seconds. Gives the exit status if the child ended by
  /// itself, with 128 plus the number for a signal, as a shell does.
  std::optional<int> end(double grace);
  /// The `last_words` of its standard error since `forget_errors`.
  std::string last_errors();
  void forget_errors() { errors_.clear(); }

 private:
  /// Ctrl-C does not reach the group, and a child that hangs never sees its input close. So a shell
  /// waits in the group for our end of a pipe to close, however we die, and then kills the group.
  void post_guard();
  bool has_exited() const;
  /// Waits briefly for any of the streams, and takes in what the child has written.
  void pump(bool writing, int milliseconds);
  void drain_errors();
  void await(bool writing);

  pid_t pid_ = -1;
  int lifeline_ = -1;
  int input_ = -1;
  int output_ = -1;
  int error_ = -1;
  std::string received_;
  std::string errors_;
  std::chrono::steady_clock::time_point deadline_;
};

/// The lines of a dead process's standard error that tell why: the last few that are not routine
/// logging, and of a backtrace only its top.
std::string last_words(const std::string& errors);

/// The start of the last line that is no frame of a backtrace, for a signature. It has no numbers,
/// as those change when a case shrinks.
std::string gist_of(const std::string& words);

}  // namespace tilecheck
