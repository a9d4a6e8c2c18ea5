#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tilecheck {

/// Throws InvalidInput if the file is unreadable or longer than `limit` bytes.
std::string read_file(const std::string& path, int64_t limit);

/// Writes atomically, making the folders above. An existing file is never replaced: the result is
/// false if one holds something else. Throws HarnessError if the write fails.
[[nodiscard]] bool write_new_file(const std::string& path, std::string_view bytes);

/// As above, trying "STEM.EXT", "STEM-2.EXT" and so on. Returns the path that holds the bytes.
std::string write_under_free_name(const std::string& stem, std::string_view extension,
                                  std::string_view bytes);

/// Users' text as one path component: anything unusual becomes %XX.
std::string file_name_for(std::string_view text);

}  // namespace tilecheck
