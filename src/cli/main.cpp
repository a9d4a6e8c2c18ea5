#include "cli/arguments.hpp"

int main(int argc, char** argv) { return tilecheck::cli::run_command_line(argc, argv); }
