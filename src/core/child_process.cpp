#include "core/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "core/names.hpp"

namespace tilecheck {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLineBytes = 1 << 20;
/// Enough for the cause of a death to outlast the backtraces and logging after it.
constexpr size_t kErrorBytes = 256 << 10;
constexpr int kSecondsToLeave = 5;
constexpr int kPollMilliseconds = 50;

void close_if_open(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

/// Appends what is ready, and closes the stream at its end.
void take_in(int& descriptor, std::string& text) {
  std::array<char, 1 << 16> buffer;  // NOLINT(*-member-init): read fills it.
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count > 0) {
    text.append(buffer.data(), count);
  } else if (count == 0 || errno != EINTR) {
    close_if_open(descriptor);
  }
}

}  // namespace

int wait_for(pid_t child) {
  // A status that is lost, as in a process that ignores SIGCHLD, must not read as success.
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

pid_t spawn(std::vector<std::string> command, const std::array<int, 3>& streams, pid_t group) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  throw HarnessError("cannot start " + in_quotes(command[0]) + ": " +
                     std::generic_category().message(error));
}

std::string without_controls(std::string text) {
  std::erase_if(text, [](unsigned char c) { return is_control(c) && c != '\n'; });
  return text;
}

ChildProcess::ChildProcess(const std::vector<std::string>& command) {
  // Its own children then pass to us if it is killed, and their CPU time is counted.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> in{-1, -1};
  std::array<int, 2> out{-1, -1};
  std::array<int, 2> err{-1, -1};
  // A socket, unlike a pipe, can be written to a dead child without raising SIGPIPE.
  const bool piped = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, in.data()) == 0 &&
                     pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0;
  input_ = in[0];
  output_ = out[0];
  error_ = err[0];
  try {
    if (!piped) throw HarnessError("cannot make a pipe: " + std::generic_category().message(errno));
    pid_ = spawn(command, {in[1], out[1], err[1]}, 0);
  } catch (const HarnessError&) {
    for (int* end : {&in[1], &out[1], &err[1], &input_, &output_, &error_}) close_if_open(*end);
    throw;
  }
  for (int* end : {&in[1], &out[1], &err[1]}) close_if_open(*end);
  post_guard();
}

ChildProcess::ChildProcess(int socket)
    : input_(socket), output_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
  if (output_ < 0) throw HarnessError("the process that started tilecheck has left it no socket");
}

void ChildProcess::post_guard() {
  std::array<int, 2> line{-1, -1};
  if (pipe2(line.data(), O_CLOEXEC) != 0) return;
  const std::string script =
      "read _; sleep " + std::to_string(kSecondsToLeave) + "; kill -s KILL 0";
  spawn({"/bin/sh", "-c", script}, {line[0], line[0], line[0]}, pid_);
  close(line[0]);
  lifeline_ = line[1];
}

ChildProcess::~ChildProcess() { end(kSecondsToLeave); }

void ChildProcess::allow(double seconds) {
  deadline_ = Clock::now() +
              std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

bool ChildProcess::has_exited() const {
  if (pid_ < 0) return false;
  // It is left unreaped, so that its group's id cannot pass to another process before the kill.
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void ChildProcess::pump(bool writing, int milliseconds) {
  std::array<pollfd, 3> streams{
      {{output_, POLLIN, 0}, {error_, POLLIN, 0}, {writing ? input_ : -1, POLLOUT, 0}}};
  if (poll(streams.data(), streams.size(), milliseconds) <= 0) return;
  if (streams[0].revents != 0) take_in(output_, received_);
  if (streams[1].revents != 0) take_in(error_, errors_);
  if (errors_.size() > 2 * kErrorBytes) errors_.erase(0, errors_.size() - kErrorBytes);
}

void ChildProcess::drain_errors() {
  pollfd stream{error_, POLLIN, 0};
  // Bounded, as a grandchild may go on writing.
  for (int reads = 0; reads < 16 && error_ >= 0 && poll(&stream, 1, 0) > 0; ++reads)
    take_in(error_, errors_);
}

void ChildProcess::await(bool writing) {
  // A grandchild may hold the pipes open, so their end is not the only sign of death.
  const bool over = output_ < 0 || has_exited();
  const size_t before = received_.size();
  pump(writing, over ? 0 : kPollMilliseconds);
  if (over && received_.size() == before) throw ChildLost(ChildLost::Cause::ended);
  if (Clock::now() > deadline_) throw ChildLost(ChildLost::Cause::silent);
}

void ChildProcess::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(input_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EAGAIN && errno != EINTR) {
      throw ChildLost(ChildLost::Cause::ended);
    } else if (received_.size() > kLineBytes) {
      throw ChildLost(ChildLost::Cause::nonsense, "it writes instead of reading the request");
    } else {
      await(true);
    }
  }
}

std::string ChildProcess::read_line() {
  while (received_.find('\n') == std::string::npos) {
    if (received_.size() > kLineBytes)
      throw ChildLost(ChildLost::Cause::nonsense, "a line is longer than 1 MiB");
    await(false);
  }
  std::string line = read(received_.find('\n') + 1);
  line.pop_back();
  return line;
}

std::string ChildProcess::read(size_t count) {
  while (received_.size() < count) await(false);
  std::string bytes = received_.substr(0, count);
  received_.erase(0, count);
  return bytes;
}

std::optional<int> ChildProcess::end(double grace) {
  close_if_open(input_);
  if (pid_ < 0) {
    close_if_open(output_);
    return std::nullopt;
  }
  allow(grace);
  while (!has_exited() && Clock::now() < deadline_) {
    pump(false, 2);
    received_.clear();
  }
  const bool exited = has_exited();
  kill(-pid_, SIGKILL);
  const pid_t group = std::exchange(pid_, -1);
  const int status = wait_for(group);
  while (waitpid(-group, nullptr, 0) > 0 || errno == EINTR) {
  }
  close_if_open(lifeline_);
  drain_errors();
  close_if_open(output_);
  close_if_open(error_);
  if (!exited) return std::nullopt;
  return status;
}

std::string ChildProcess::last_errors() {
  drain_errors();
  return last_words(without_controls(errors_));
}

}  // namespace tilecheck
