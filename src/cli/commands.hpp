#pragma once

#include "cli/arguments.hpp"

namespace tilecheck::cli {

/// All of `main`. The command line is read on top of `arguments`.
int run_command_line(int argc, char** argv, Arguments arguments = {});

ExitStatus check(const Arguments& arguments);
ExitStatus generate(const Arguments& arguments);
ExitStatus merge(const Arguments& arguments);
ExitStatus report(const Arguments& arguments);
ExitStatus replay(const Arguments& arguments);
ExitStatus shrink(const Arguments& arguments);
ExitStatus explain(const Arguments& arguments);
ExitStatus export_case(const Arguments& arguments);
ExitStatus nki(const Arguments& arguments);
ExitStatus faults(const Arguments& arguments);
ExitStatus fuzz(const Arguments& arguments);

}  // namespace tilecheck::cli
