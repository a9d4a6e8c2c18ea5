#include "tensix/metal/host/toolchain.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "core/child_process.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tensix/metal/helpers.hpp"

namespace tilecheck::metal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostFileBytes = 256 << 20;
constexpr size_t kErrorsShown = 3;

std::string first_errors(const std::string& output) {
  std::istringstream lines(output);
  Words errors;
  for (std::string line; errors.size() < kErrorsShown && std::getline(lines, line);) {
    if (line.find("error: ") != std::string::npos) errors.push_back(line);
  }
  return errors.empty() ? output.substr(0, 400) : fmt::format("{}", fmt::join(errors, "\n"));
}

/// All that the tool prints is left in `log`.
void run_tool(const Words& command, const fs::path& log) {
  const int output = open(log.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (output < 0) throw HarnessError("cannot write " + log.string());
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &output, [](const int* file) { close(*file); });
  const pid_t child = spawn(command, {output, output, output}, getpgrp());
  if (wait_for(child) != 0) throw HarnessError(first_errors(read_whole(log)));
}

/// The prerequisites of a rule for make.
Words files_of_rule(const std::string& rule) {
  Words files{""};
  for (size_t i = rule.find(": ") + 2; i < rule.size(); ++i) {
    const bool is_escaped = rule[i] == '\\' && i + 1 < rule.size();
    const char letter = is_escaped ? rule[++i] : rule[i];
    if (letter != '\n' && (letter != ' ' || is_escaped)) {
      files.back() += letter;
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  std::erase(files, "");
  return files;
}

std::string helper_stubs() {
  std::string text;
  size_t service = static_cast<size_t>(Service::first_helper);
  for (const std::string& name : helper_names())
    text += fmt::format(".section .text.{0}\n.weak {0}\n{0}: li a7, {1}; ecall; ret\n", name,
                        service++);
  return text;
}

const Words& target_flags() {
  static const Words flags{"--target=riscv32-unknown-elf", "-march=rv32im_zicsr", "-mabi=ilp32",
                           "-mno-relax"};
  return flags;
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string read_whole(const fs::path& path) { return read_file(path, kMostFileBytes); }

Words Toolchain::compile_command() const {
  Words command =
      Words{settings_.compiler} + target_flags() +
      Words{"-nostdlibinc", "-std=c++20", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
            "-fno-c++-static-destructors", "-funsigned-char", "-ffunction-sections",
            "-fdata-sections", "-Wno-everything", "-fconstexpr-steps=33554432",
            // thread_macros.hpp pastes a name onto code that may start with a brace.
            "-fms-extensions", "-Wno-invalid-token-paste",
            // Undefined behaviour should run as it is written.
            "-fno-strict-aliasing", "-fno-strict-return", "-fwrapv", "-fno-finite-loops",
            "-fno-delete-null-pointer-checks",
            // Each instruction must keep its own line and its own caller.
            "-O1", "-gdwarf-4", "-gline-tables-only", "-fno-optimize-sibling-calls", "-mllvm",
            "-enable-tail-merge=false", "-mllvm", "-simplifycfg-sink-common=false", "-mllvm",
            "-simplifycfg-hoist-common=false"};
  for (const std::string& folder : settings_.standard_headers)
    command = command + Words{"-isystem", folder};
  return command;
}

std::string Toolchain::fingerprint() const {
  return fmt::format("{}\n{}", fmt::join(compile_command(), " "), helper_stubs());
}

void Toolchain::build_token() const {
  const fs::path log = folder_ / "prepare.log";
  run_tool(Words{settings_.compiler} + target_flags() +
               Words{"-c", folder_ / "token.s", "-o", folder_ / "token.o"},
           log);
  run_tool({settings_.linker, "--emit-relocs", "-z", "max-page-size=16", "-T", folder_ / "token.ld",
            folder_ / "token.o", "-o", folder_ / "token.elf"},
           log);
  const std::string token = read_whole(folder_ / "token.elf");
  const size_t name = token.find(kTokenStart) + kTokenStart.size();
  replace_file(folder_ / "token.head", token.substr(0, name));
  replace_file(folder_ / "token.tail", token.substr(name + kTokenNameBytes));
}

void Toolchain::prepare() const {
  fs::create_directories(folder_);
  fs::copy(settings_.runtime, folder_,
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  const fs::path log = folder_ / "prepare.log";
  build_token();
  replace_file(folder_ / "helpers.s", helper_stubs());
  run_tool(Words{settings_.compiler} + target_flags() +
               Words{"-c", folder_ / "helpers.s", "-o", folder_ / "helpers.o"},
           log);
  run_tool(compile_command() + Words{"-x", "c++-header", "-fpch-instantiate-templates",
                                     folder_ / "standard.hpp", "-o", folder_ / "standard.pch"},
           log);
  run_tool(compile_command() + Words{"-fno-builtin", "-include", folder_ / "standard.hpp", "-c",
                                     folder_ / "support.cpp", "-o", folder_ / "support.o"},
           log);
}

Words Toolchain::build(const fs::path& source, const Words& flags, const fs::path& elf) const {
  const TemporaryFolder work("tilecheck-build");
  const fs::path object = fs::path(work.path()) / "kernel.o";
  const fs::path rule = fs::path(work.path()) / "kernel.d";
  const fs::path linked = fs::path(work.path()) / "kernel.elf";
  const fs::path log = fs::path(elf).replace_extension(".log");
  run_tool(compile_command() + Words{"-include-pch", folder_ / "standard.pch"} + flags +
               Words{"-MMD", "-MF", rule, "-c", source, "-o", object},
           log);
  run_tool(
      {settings_.linker, "--threads=1", "--gc-sections", "--nmagic", "-T", folder_ / "kernel.ld",
       object, folder_ / "support.o", folder_ / "helpers.o", "-o", linked},
      log);
  replace_file(elf, read_whole(linked));
  return files_of_rule(read_whole(rule));
}

}  // namespace tilecheck::metal
