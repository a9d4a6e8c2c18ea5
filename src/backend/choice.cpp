#include "backend/choice.hpp"
#include "backend/nki_tracer.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "backend/metal_setup.hpp"
#include "core/locations.hpp"

namespace tilecheck {

namespace {

constexpr std::string_view kExec = "exec:";

std::vector<std::string> backend_command(const BackendChoice& choice) {
  if (choice.backend.starts_with(kExec)) {
    const std::string command = choice.backend.substr(kExec.size());
    if (command.empty()) throw InvalidInput("--backend", "exec: needs a command after it");
    return {"/bin/sh", "-c", command};
  }
  const std::string name = backend_name(choice);
  if (name == "sim") return {};
  std::vector<std::string> command = python_command(choice, "_adapters");
  command.push_back(name);
  command.insert(command.end(), choice.op_files.begin(), choice.op_files.end());
  return name == "metal" ? on_our_chip(chip_settings(choice.arch), command) : command;
}

}  // namespace

std::string backend_name(const BackendChoice& choice) {
  if (choice.backend.starts_with(kExec)) return choice.backend;
  constexpr std::array<std::string_view, 5> kNames{"sim", "torch", "ttnn", "metal", "exec:COMMAND"};
  return std::string(kNames.at(find_name(choice.backend, kNames, "backend", "--backend")));
}

bool runs_ttnn(const BackendChoice& choice) {
  return backend_name(choice) == "ttnn" || backend_name(choice) == "metal";
}

std::vector<std::string> python_command(const BackendChoice& choice, const std::string& module) {
  offer_python_package();
  // With -m the working folder comes first, where a kernel in copy.py would hide Python's module.
  return {choice.python, "-c",
          fmt::format("import sys; sys.path.sort(key=lambda folder: not folder); import runpy; "
                      "runpy.run_module('tilecheck.{}', run_name='__main__', alter_sys=True)",
                      module)};
}

Faults faults_of(const BackendChoice& choice) {
  Faults faults;
  for (const std::string& name : choice.faults)
    faults.add(parse_name<Fault>(name, "fault", "--fault"));
  return faults;
}

BackendFactory backend_factory(const BackendChoice& choice) {
  if (choice.own_backend) return choice.own_backend;
  if (!choice.peers.empty())
    return [choice] {
      return make_peer(choice.peers.at(1), choice.timeout.value_or(kDefaultTimeout));
    };
  if (const std::vector<std::string> command = backend_command(choice); !command.empty()) {
    if (!choice.faults.empty())
      throw InvalidInput("--fault", "planted faults exist only in the simulator");
    offer_python_package();
    return [command, timeout = choice.timeout.value_or(kDefaultTimeout)] {
      return make_external(command, timeout);
    };
  }
  return [choice, faults = faults_of(choice)] {
    std::unique_ptr<Backend> simulator = make_simulator(faults);
    simulator->nki_tracer = std::make_shared<NkiTracer>(choice);
    return simulator;
  };
}

std::string launcher(const BackendChoice& choice) {
  if (!choice.program.empty() && choice.program != program_invocation_short_name)
    return shell_word(choice.program);
  // `run` says how it was called, as tilecheck is then not on the PATH.
  const char* given = std::getenv("TILECHECK_COMMAND");
  return shell_word(given != nullptr ? given : program_invocation_name);
}

std::string replay_command(const BackendChoice& choice, const std::string& file) {
  std::string command = launcher(choice);
  command += " replay " + shell_word(file.starts_with('-') ? "./" + file : file);
  for (const std::string& name : choice.faults) command += " --fault " + shell_word(name);
  for (const std::string& path : choice.op_files) command += " --ops " + shell_word(path);
  const BackendChoice defaults;
  if (choice.backend != defaults.backend) command += " --backend " + shell_word(choice.backend);
  if (choice.python != defaults.python) command += " --python " + shell_word(choice.python);
  if (choice.timeout) command += fmt::format(" --timeout {}", *choice.timeout);
  return command;
}

}  // namespace tilecheck
