#include "report/junit.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

/// Later versions know their files by it, so it never changes.
constexpr std::string_view kJunitHead =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
    "<!-- Written by tilecheck, which may replace it. -->\n";

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool special = c == '&' || c == '<' || c == '>' || c == '"' || c == '\t';
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string xml_first_line(std::string_view text) {
  return xml_text(text.substr(0, text.find('\n')));
}

std::string testcase_xml(const std::string& suite, const JunitCase& test) {
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                        suite, xml_text(test.name), test.seconds);
  if (test.outcome == JunitCase::Outcome::passed) {
    if (test.text.empty()) return start + "/>\n";
    return fmt::format("{}><system-out>{}</system-out></testcase>\n", start, xml_text(test.text));
  }
  if (test.outcome == JunitCase::Outcome::skipped) {
    return fmt::format("{}><skipped message=\"{}\"/></testcase>\n", start,
                       xml_first_line(test.message));
  }
  return fmt::format("{0}>\n      <{1} type=\"{2}\" message=\"{3}\">{4}</{1}>\n    </testcase>\n",
                     start, test.outcome == JunitCase::Outcome::error ? "error" : "failure",
                     xml_text(test.type), xml_first_line(test.message), xml_text(test.text));
}

bool is_our_junit_file(const std::string& path) {
  std::string head(kJunitHead.size(), '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head == kJunitHead;
}

}  // namespace

JunitFile::JunitFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  if (!fs::path(path_).has_filename()) throw InvalidInput("--junit", path_ + " names a folder");
  const fs::path folder = require_folder_at(fs::absolute(path_).parent_path(), "--junit");
  require_replaceable();
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    throw InvalidInput("--junit", "cannot write in " + folder.string());
}

void JunitFile::require_replaceable() const {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path_, ignored);
  if (status.type() == fs::file_type::not_found) return;
  if (ignored) throw InvalidInput("--junit", path_ + ": " + ignored.message());
  // An empty file, as mktemp leaves, holds nothing to lose.
  if (fs::is_regular_file(status) && (fs::is_empty(path_, ignored) || is_our_junit_file(path_)))
    return;
  throw InvalidInput("--junit", path_ + " exists and is no JUnit file of tilecheck's, so it is " +
                                    "left as it is; choose another name");
}

void JunitFile::write(const std::string& command, const std::vector<JunitCase>& cases,
                      double seconds) const {
  if (path_.empty()) return;
  const auto count = [&](JunitCase::Outcome outcome) {
    return std::ranges::count(cases, outcome, &JunitCase::outcome);
  };
  const std::string sums =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", cases.size(),
                  count(JunitCase::Outcome::failure), count(JunitCase::Outcome::error), seconds);
  const std::string suite = "tilecheck." + command;
  std::string xml = fmt::format("{}<testsuites {}>\n  <testsuite name=\"{}\" {} skipped=\"{}\">\n",
                                kJunitHead, sums, suite, sums, count(JunitCase::Outcome::skipped));
  for (const JunitCase& test : cases) xml += testcase_xml(suite, test);
  require_replaceable();
  replace_file(path_, xml + "  </testsuite>\n</testsuites>\n");
}

}  // namespace tilecheck
