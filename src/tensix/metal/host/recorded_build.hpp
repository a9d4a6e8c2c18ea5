#pragma once

#include <filesystem>
#include <set>

#include "tensix/metal/host/toolchain.hpp"

namespace tilecheck::metal {

// What TT-Metalium and our stand-in for its compiler have left in the folder of one build.

/// None if the file is missing.
Words lines_in(const std::filesystem::path& file);

/// Of the vendor's flags, those that say what to compile and not how.
Words recorded_flags(const std::filesystem::path& folder);

bool is_compute(const std::filesystem::path& folder);

/// The kernel's file, or the generated one that holds its code if that was given as text.
std::string source_in(const std::filesystem::path& folder);

/// A number for each setting that may choose among the kernel's code: a macro or a compile-time
/// argument. Builds that have the same ones differ in little but sizes.
std::set<uint32_t> traits_of_build(const std::filesystem::path& folder);

}  // namespace tilecheck::metal
