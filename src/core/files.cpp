#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "core/error.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_error() { return std::generic_category().message(errno); }

bool holds(const std::string& path, std::string_view bytes) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == bytes.size() &&
         read_file(path, static_cast<int64_t>(bytes.size())) == bytes;
}

bool write_and_sync(const std::string& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "wbx"));
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0;
}

/// Some file systems lack the first call and others the second.
bool publish(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  return errno != EEXIST && link(from.c_str(), to.c_str()) == 0;
}

}  // namespace

std::string read_file(const std::string& path, int64_t limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw InvalidInput(path, "cannot be read: " + last_error());
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) != 0) throw InvalidInput(path, "cannot be read: " + last_error());
    bytes.append(chunk.data(), count);
    if (std::ssize(bytes) > limit) {
      throw InvalidInput(path, fmt::format("the file is larger than the limit of {} bytes", limit));
    }
  }
  return bytes;
}

bool write_new_file(const std::string& path, std::string_view bytes) {
  std::error_code error;
  if (fs::exists(fs::symlink_status(path, error))) return holds(path, bytes);
  const fs::path folder = fs::path(path).parent_path();
  error.clear();
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error)
    throw HarnessError(fmt::format("cannot make {}: {}", folder.string(), error.message()));

  static std::atomic<int> serial;
  const std::string draft = folder / fmt::format(".tilecheck-{}-{}.tmp", getpid(), serial++);
  const bool written = write_and_sync(draft, bytes) && publish(draft, path);
  const bool taken = errno == EEXIST && fs::exists(path, error);
  const std::string cause = last_error();
  fs::remove(draft, error);
  if (written) return true;
  if (taken) return holds(path, bytes);
  throw HarnessError(fmt::format("cannot write {}: {}", path, cause));
}

std::string write_under_free_name(const std::string& stem, std::string_view extension,
                                  std::string_view bytes) {
  std::string path = fmt::format("{}{}", stem, extension);
  for (int attempt = 2; !write_new_file(path, bytes); ++attempt) {
    path = fmt::format("{}-{}{}", stem, attempt, extension);
  }
  return path;
}

std::string file_name_for(std::string_view text) {
  std::string name;
  for (const unsigned char c : text) {
    const bool plain =
        std::isalnum(c) != 0 || c >= 0x80 || c == '_' || ((c == '-' || c == '.') && !name.empty());
    name += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return name;
}

}  // namespace tilecheck
