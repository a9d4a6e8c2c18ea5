#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <cstdlib>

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
  constexpr std::array<std::string_view, 4> kNames{"sim", "torch", "ttnn", "exec:COMMAND"};
  const std::string name(kNames.at(find_name(arguments.backend, kNames, "backend", "--backend")));
  if (name == "sim") return {};
  std::vector<std::string> command = python_command(arguments, "_adapters");
  command.push_back(name);
  return command;
}

}  // namespace

std::vector<std::string> python_command(const Arguments& arguments, const std::string& module) {
  offer_python_package();
  return {arguments.python, "-m", "tilecheck." + module};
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
  Faults faults;
  for (const std::string& name : arguments.faults)
    faults.add(parse_name<Fault>(name, "fault", "--fault"));
  return [faults] { return make_simulator(faults); };
}

std::string replay_command(const Arguments& arguments, const std::string& file) {
  // `run` says how it was called, as tilecheck is then not on the PATH.
  const char* launcher = std::getenv("TILECHECK_COMMAND");
  std::string command = shell_word(launcher != nullptr ? launcher : program_invocation_name);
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
