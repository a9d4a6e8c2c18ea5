#include <cxxabi.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <memory>
#include <regex>
#include <sstream>

#include "core/child_process.hpp"

namespace tilecheck {
namespace {

constexpr size_t kLinesKept = 11;
constexpr int kFramesKept = 4;
constexpr size_t kLongestLine = 400;
constexpr size_t kLongestGist = 64;

/// As Open MPI, TT-Metalium, gdb and the sanitizers print them.
bool is_frame(const std::string& line) {
  static const std::regex frame(R"(^(\[\S+\] \[ ?\d+\] | ?--- \S| *#\d+ ))");
  return std::regex_search(line, frame);
}

/// "lib.so(_ZN4ttnn6gatherEv+0x27f)[0x7f5a]" becomes "lib.so: ttnn::gather()".
std::string demangled(const std::string& line) {
  const size_t open = line.find("(_Z");
  const size_t end = line.find("+0x", open);
  if (end == std::string::npos) return line;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(line.substr(open + 1, end - open - 1).c_str(), nullptr, nullptr, nullptr),
      std::free);
  return name ? fmt::format("{}: {}", line.substr(0, open), name.get()) : line;
}

bool is_routine(const std::string& line) {
  static const std::regex routine(
      R"(^\s*$|^backtrace:$|\| *(info|debug|trace) *\||\[(info|debug|trace)\]|^(info|debug)[: ].)"
      R"(|\*\*\* (Process received signal|End of error message))",
      std::regex::icase);
  return std::regex_search(line, routine);
}

/// Kernels that are compiled on the way may warn at length, with their source quoted.
bool is_part_of_a_warning(const std::string& line, bool follows_one) {
  static const std::regex head(
      R"(:\d+:\d+: warning: |^In file included from |^ +from \S+:\d+[,:]$|^\S+: In (function|inst))");
  static const std::regex rest(R"(^ *\d* \| |:\d+:\d+: +(note: |required from))");
  return std::regex_search(line, head) || (follows_one && std::regex_search(line, rest));
}

}  // namespace

std::string last_words(const std::string& errors) {
  std::deque<std::string> kept;
  std::string last_routine;
  int frames_in_a_row = 0;
  bool in_a_warning = false;
  std::istringstream lines(errors);
  for (std::string line; std::getline(lines, line);) {
    line = demangled(line);
    line.resize(std::min(line.size(), kLongestLine));
    in_a_warning = is_part_of_a_warning(line, in_a_warning);
    if (in_a_warning) continue;
    if (is_routine(line)) {
      if (line.find_first_not_of(" \r") != std::string::npos) last_routine = line;
      continue;
    }
    frames_in_a_row = is_frame(line) ? frames_in_a_row + 1 : 0;
    if (frames_in_a_row <= kFramesKept) kept.push_back(line);
    if (kept.size() > kLinesKept) kept.pop_front();
  }
  return kept.empty() ? last_routine : fmt::to_string(fmt::join(kept, "\n"));
}

std::string gist_of(const std::string& words) {
  std::string last;
  std::istringstream lines(words);
  for (std::string line; std::getline(lines, line);) {
    if (!is_frame(line)) last = line;
  }
  std::string gist;
  std::string word;
  for (const char c : last + " ") {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      word += c;
      continue;
    }
    if (gist.size() + word.size() > kLongestGist) break;
    if (!word.empty() && word.find_first_of("0123456789") == std::string::npos)
      gist += (gist.empty() ? "" : "_") + word;
    word.clear();
  }
  return gist;
}

}  // namespace tilecheck
