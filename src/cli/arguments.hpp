#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "campaign/request.hpp"

namespace tilecheck {

enum ExitStatus : uint8_t { kNothingFound = 0, kFinding = 1, kBadInput = 2, kCouldNotRun = 3 };

/// The command line as typed. Each command reads the options that it declares.
struct Arguments : RunRequest {
  std::vector<std::string> files;
  bool json = false;
  bool strict = false;
  std::string junit;
  std::string dump;
  std::string export_to;

  std::vector<std::string> targets;
  bool merge = false;
  bool score = false;
  bool no_fuzzer = false;
  bool only_fuzzer = false;
  bool sanitize = false;

  std::vector<std::string> kernel_arguments;
  std::vector<std::string> dims;
  std::string grid;
  bool no_save = false;
  std::string reference;
  std::optional<double> tolerance;
};

/// All of `main`. The command line is read on top of `arguments`.
int run_command_line(int argc, char** argv, Arguments arguments = {});

/// `--backend metal` can be either chip, and becomes that of the first case.
void choose_chip_for_cases(Arguments& arguments);

ExitStatus check(const Arguments& arguments);
ExitStatus generate(const Arguments& arguments);
ExitStatus import_calls(const Arguments& arguments);
ExitStatus merge(const Arguments& arguments);
ExitStatus report(const Arguments& arguments);
ExitStatus replay(const Arguments& arguments);
ExitStatus shrink(const Arguments& arguments);
ExitStatus explain(const Arguments& arguments);
ExitStatus export_case(const Arguments& arguments);
ExitStatus nki(const Arguments& arguments);
/// The shell command that checks just this call of an NKI kernel.
std::string nki_command(const Arguments& arguments, const Case& test_case);
ExitStatus run_on_metal(const Arguments& arguments);
ExitStatus faults(const Arguments& arguments);
ExitStatus list_ops(const Arguments& arguments);
ExitStatus fuzz(const Arguments& arguments);

/// What follows the options in a command's --help: what is good to know, and examples. The empty
/// name stands for tilecheck itself.
std::string help_footer(std::string_view command);

}  // namespace tilecheck
