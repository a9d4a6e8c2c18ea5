#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilecheck {

/// Throws InvalidInput if the file is unreadable or longer than `limit` bytes.
std::string read_file(const std::string& path, int64_t limit);

/// The paths of a folder's own .json files that are not hidden, with NAME before NAME-2. None if it
/// cannot be read.
std::vector<std::string> json_files_in(const std::string& folder);

/// Writes atomically, making the folders above. An existing file is never replaced: the result is
/// false if one holds something else. Throws HarnessError if the write fails.
[[nodiscard]] bool write_new_file(const std::string& path, std::string_view bytes);

/// As above, trying "STEM.EXT", "STEM-2.EXT" and so on. Returns the path that holds the bytes.
std::string write_under_free_name(const std::string& stem, std::string_view extension,
                                  std::string_view bytes);

/// Writes atomically over whatever is there, so it is for files that are known to be our own.
void replace_file(const std::string& path, std::string_view bytes);

/// As `write_new_file`, but it does not wait for the disk. A power cut may leave the file empty.
void write_expendable_file(const std::string& path, std::string_view bytes);

/// Removes the half-written files that killed processes left in a folder.
void remove_stale_drafts(const std::string& folder);

/// An advisory lock, which ends with its process however that ends. Its file is there only for the
/// lock's sake.
class FileLock {
 public:
  /// Does not wait. Where files cannot be made or locked, nobody counts as holding it.
  explicit FileLock(std::string path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  bool is_held_by_another() const { return held_by_another_; }

 private:
  std::string path_;
  int descriptor_ = -1;
  bool held_by_another_ = false;
};

/// Users' text as one path component: anything unusual becomes %XX.
std::string file_name_for(std::string_view text);

/// A new, private folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  /// Throws HarnessError.
  explicit TemporaryFolder(const std::string& stem);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// For a place that the user gave with `option`. Each throws InvalidInput there.
[[noreturn]] void refuse_to_overwrite(const char* option, const std::string& path);
void write_or_refuse(const char* option, const std::string& path, std::string_view bytes);
/// The path must be a folder, or able to become one. Gives the nearest folder that is there.
std::string require_folder_at(const std::string& path, const std::string& option);

}  // namespace tilecheck
