#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "backend/external.hpp"
#include "backend/simulator.hpp"
#include "cli/locations.hpp"

namespace tilecheck::cli {

namespace {

constexpr std::string_view kExec = "exec:";

std::vector<std::string> backend_command(const Arguments& arguments) {
  if (arguments.backend.starts_with(kExec)) {
    const std::string command = arguments.backend.substr(kExec.size());
    if (command.empty()) throw InvalidInput("--backend", "exec: needs a command after it");
    return {"/bin/sh", "-c", command};
  }
  const std::string name = backend_name(arguments);
  if (name == "sim") return {};
  std::vector<std::string> command = python_command(arguments, "_adapters");
  command.push_back(name);
  return command;
}

}  // namespace

std::string out_folder(const Arguments& arguments) {
  return arguments.out.empty() ? kDefaultOut : arguments.out;
}

std::string require_folder_at(const std::string& path, const std::string& option) {
  std::error_code ignored;
  std::filesystem::path existing = std::filesystem::absolute(path);
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!std::filesystem::is_directory(existing, ignored))
    throw InvalidInput(option, existing.string() + " is not a folder");
  return existing;
}

std::string backend_name(const Arguments& arguments) {
  if (arguments.backend.starts_with(kExec)) return arguments.backend;
  constexpr std::array<std::string_view, 4> kNames{"sim", "torch", "ttnn", "exec:COMMAND"};
  return std::string(kNames.at(find_name(arguments.backend, kNames, "backend", "--backend")));
}

std::vector<std::string> python_command(const Arguments& arguments, const std::string& module) {
  offer_python_package();
  // With -m the working folder comes first, where a kernel in copy.py would hide Python's module.
  return {arguments.python, "-c",
          fmt::format("import sys; sys.path.sort(key=lambda folder: not folder); import runpy; "
                      "runpy.run_module('tilecheck.{}', run_name='__main__', alter_sys=True)",
                      module)};
}

Faults faults_of(const Arguments& arguments) {
  Faults faults;
  for (const std::string& name : arguments.faults)
    faults.add(parse_name<Fault>(name, "fault", "--fault"));
  return faults;
}

BackendFactory backend_factory(const Arguments& arguments) {
  if (arguments.own_backend) return arguments.own_backend;
  if (const std::vector<std::string> command = backend_command(arguments); !command.empty()) {
    if (!arguments.faults.empty())
      throw InvalidInput("--fault", "planted faults exist only in the simulator");
    offer_python_package();
    return [command, timeout = arguments.timeout.value_or(kDefaultTimeout)] {
      return make_external(command, timeout);
    };
  }
  return [faults = faults_of(arguments)] { return make_simulator(faults); };
}

std::string launcher(const Arguments& arguments) {
  if (!arguments.program.empty() && arguments.program != program_invocation_short_name)
    return shell_word(arguments.program);
  // `run` says how it was called, as tilecheck is then not on the PATH.
  const char* given = std::getenv("TILECHECK_COMMAND");
  return shell_word(given != nullptr ? given : program_invocation_name);
}

std::string replay_command(const Arguments& arguments, const std::string& file) {
  std::string command = launcher(arguments);
  command += " replay " + shell_word(file.starts_with('-') ? "./" + file : file);
  for (const std::string& name : arguments.faults) command += " --fault " + shell_word(name);
  const Arguments defaults;
  if (arguments.backend != defaults.backend)
    command += " --backend " + shell_word(arguments.backend);
  if (arguments.python != defaults.python) command += " --python " + shell_word(arguments.python);
  if (arguments.timeout) command += fmt::format(" --timeout {}", *arguments.timeout);
  return command;
}

}  // namespace tilecheck::cli
