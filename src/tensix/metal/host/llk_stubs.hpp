#pragma once

#include <filesystem>
#include <string>

namespace tilecheck::metal {

/// Writes `runtime`/llk, which hides the installed low-level compute library from a skeleton. Each
/// of that library's headers becomes empty, and each of its calls that the runtime does not define
/// only tells the chip its name.
void write_llk_stubs(const std::filesystem::path& root, const std::string& arch,
                     const std::filesystem::path& runtime);

}  // namespace tilecheck::metal
