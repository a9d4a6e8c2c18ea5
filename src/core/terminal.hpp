#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

/// Text on its way to a person. Much of it comes from backends and files, and cannot be trusted.
namespace tilecheck {

/// With \xNN for each byte of a control character other than a newline or tab, and for each that is
/// no part of valid UTF-8. XML allows all that is left.
std::string printable(std::string_view text);

/// Prints whole lines, made printable. On a terminal, a verdict that starts a line is coloured,
/// unless NO_COLOR is set or TERM is dumb.
void say(std::string_view lines, std::FILE* stream = stdout);

/// "tilecheck: MESSAGE" on standard error.
void warn(std::string_view message);

/// On standard error: one live line on a terminal, and a line now and then in a log. Whatever is
/// said next clears it.
class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  /// `seconds` is the time since this process began its work.
  void show(std::string_view status, double seconds);

 private:
  double next_in_log_ = 4;
};

using Row = std::vector<std::string>;

/// Aligned columns. `alignment` has an 'l' or an 'r' for each; further columns go right.
std::string table(const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent = "");

/// "1,234,567"
std::string grouped(int64_t number);

/// "1 case", "2 cases"
std::string counted(int64_t number, std::string_view noun);

/// Every line of the text, moved right.
std::string indented(std::string_view text, std::string_view indent);

inline std::atomic<bool> interrupted = false;

/// From now on Ctrl-C or SIGTERM only sets the flag. A second one ends the process at once.
inline void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int caught) {
      interrupted = true;
      std::signal(caught, SIG_DFL);
    });
  }
}

}  // namespace tilecheck
