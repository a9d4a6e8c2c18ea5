#include "cli/arguments.hpp"

#include <cstdlib>

#include "backend/simulator.hpp"

namespace tilecheck::cli {

BackendFactory backend_factory(const Arguments& arguments) {
  constexpr std::array<std::string_view, 1> kBackends{"sim"};
  find_name(arguments.backend, kBackends, "backend", "--backend");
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
  return command;
}

}  // namespace tilecheck::cli
