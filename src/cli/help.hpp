#pragma once

#include <string>
#include <string_view>

namespace tilecheck::cli {

/// What follows the options in a command's --help: what is good to know, and examples. The empty
/// name stands for tilecheck itself.
std::string help_footer(std::string_view command);

}  // namespace tilecheck::cli
