#include "tensix/metal/host/recorded_build.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <sstream>

#include "core/files.hpp"
#include "core/random.hpp"

namespace tilecheck::metal {
namespace {

namespace fs = std::filesystem;

/// Later ones are mostly the coordinates of a tensor's shards.
constexpr int kTellingArguments = 24;

/// Numbers up to 3 are flags and modes, and count as they are. Any other is a size or a scalar.
/// With `tells_sizes` it counts by how it is aligned, and otherwise not at all.
uint64_t hash_of_setting(uint64_t hash, std::string_view text, bool tells_sizes) {
  const auto is_in_a_number = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.'; };
  for (const char* next = text.begin(); next != text.end();) {
    uint64_t number = 0;
    const char* end = std::from_chars(next, text.end(), number).ptr;
    if (end == next) {
      hash = random_word(hash, *next++);
      continue;
    }
    next = std::find_if_not(end, text.end(), is_in_a_number);
    const bool is_integer = next == end || *end == 'u';
    const int alignment = tells_sizes && is_integer ? std::countr_zero(number | 64) / 2 : 0;
    hash = random_word(hash, is_integer && number <= 3 ? number : 4 + alignment);
  }
  return hash;
}

}  // namespace

Words lines_in(const fs::path& file) {
  std::istringstream text(fs::exists(file) ? read_whole(file) : "");
  Words lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

Words recorded_flags(const fs::path& folder) {
  const Words arguments = lines_in(folder / "arguments");
  Words flags;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (argument.starts_with("-I"))
      flags.push_back("-I" + (folder / argument.substr(2)).lexically_normal().string());
    if (argument.starts_with("-D")) flags.push_back(argument);
    if (argument == "-include" && !arguments.at(i + 1).ends_with("pch.h"))
      flags = flags + Words{argument, arguments[i + 1]};
  }
  return flags;
}

bool is_compute(const fs::path& folder) { return folder.filename().string().starts_with("trisc"); }

std::string source_in(const fs::path& folder) {
  const fs::path generated =
      folder.parent_path() / (!is_compute(folder)             ? "kernel_includes.hpp"
                              : folder.filename() == "trisc0" ? "chlkc_unpack.cpp"
                                                              : "chlkc_pack.cpp");
  constexpr std::string_view kInclude = "#include \"/";
  fs::path source = generated;
  for (const std::string& line : lines_in(generated)) {
    if (line.starts_with(kInclude))
      source = line.substr(kInclude.size() - 1, line.rfind('"') - kInclude.size() + 1);
  }
  return fs::weakly_canonical(source);
}

std::set<uint32_t> traits_of_build(const fs::path& folder) {
  const uint64_t kernel = stable_hash(source_in(folder));
  std::set<uint32_t> traits;
  const auto add_each = [&](const std::string& list, char separator, bool is_positional) {
    std::istringstream text(list);
    int place = 0;
    for (std::string item; std::getline(text, item, separator) && place < kTellingArguments;
         place += is_positional ? 1 : 0) {
      traits.insert(hash_of_setting(kernel + place, item, false));
      traits.insert(hash_of_setting(kernel + place, item, true));
    }
  };
  for (const std::string& flag : recorded_flags(folder)) {
    if (flag.starts_with("-D") && !flag.starts_with("-DFULL_KERNEL_NAME"))
      add_each(flag, ',', true);
  }
  for (const char* header :
       {"defines_generated.h", "named_ct_arg_map_generated.h", "kernel_args_generated.h"}) {
    for (const std::string& line : lines_in(folder.parent_path() / header))
      add_each(line, '}', false);
  }
  return traits;
}

}  // namespace tilecheck::metal
