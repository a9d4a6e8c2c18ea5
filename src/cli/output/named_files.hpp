#pragma once

#include <string>
#include <string_view>

#include "case/case.hpp"

/// Files whose place the user gave with `option`. Each function throws InvalidInput there.
namespace tilecheck::cli {

[[noreturn]] void refuse_to_overwrite(const char* option, const std::string& path);

void write_or_refuse(const char* option, const std::string& path, std::string_view bytes);

/// Refuses a case that would be too large to read back.
std::string case_file_text(const char* option, const Case& test_case);

}  // namespace tilecheck::cli
