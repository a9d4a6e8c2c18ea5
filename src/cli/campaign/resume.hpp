#pragma once

#include "cli/arguments.hpp"

namespace tilecheck::cli {

/// For `check --resume`: the arguments, with what they leave out taken from the run that they go on
/// with. They are unchanged if the folder holds no such run. Throws InvalidInput if they conflict
/// with it, or do not repeat its backend: a command is never taken from a folder.
Arguments resumed_arguments(Arguments given);

}  // namespace tilecheck::cli
