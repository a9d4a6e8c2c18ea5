#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <random>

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

constexpr std::string_view kDraftPrefix = ".tilecheck-";
constexpr std::string_view kDraftSuffix = ".tmp";

[[noreturn]] void cannot_write(const std::string& path) {
  throw HarnessError(fmt::format("cannot write {}: {}", path, last_error()));
}

bool is_at(int descriptor, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

/// The bytes for a path, on disk beside it. It is locked while it lives, which tells it from one
/// that a killed process left.
class DraftFile {
 public:
  explicit DraftFile(std::string target) : target_(std::move(target)) {
    const fs::path folder = fs::path(target_).parent_path();
    std::error_code error;
    if (!folder.empty()) fs::create_directories(folder, error);
    if (error)
      throw HarnessError(fmt::format("cannot make {}: {}", folder.string(), error.message()));
    // Another process may clear it away in the moment before it is locked.
    do {
      // Process ids repeat between the machines and containers that share a folder.
      path_ = folder / fmt::format("{}{}-{}{}", kDraftPrefix, getpid(), std::random_device{}(),
                                   kDraftSuffix);
      file_.reset(std::fopen(path_.c_str(), "wbxe"));
      if (!file_) cannot_write(target_);
      flock(fileno(file_.get()), LOCK_EX);
    } while (access(path_.c_str(), F_OK) != 0 && errno == ENOENT);
  }
  ~DraftFile() { unlink(path_.c_str()); }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  /// Gives its own path.
  const std::string& write(std::string_view bytes, bool waits_for_disk = true) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
        std::fflush(file_.get()) != 0 || (waits_for_disk && fsync(fileno(file_.get())) != 0))
      cannot_write(target_);
    return path_;
  }

 private:
  std::string target_;
  std::string path_;
  File file_;
};

/// Some file systems lack the first call and others the second.
bool publish(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  return errno != EEXIST && link(from.c_str(), to.c_str()) == 0;
}

}  // namespace

std::vector<std::string> json_files_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".json" && !path.filename().string().starts_with('.') &&
        entry.is_regular_file(ignored))
      paths.push_back(path);
  }
  std::ranges::sort(paths, {},
                    [](std::string_view path) { return path.substr(0, path.rfind('.')); });
  return paths;
}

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
  DraftFile draft(path);
  if (publish(draft.write(bytes), path)) return true;
  if (errno != EEXIST) cannot_write(path);
  return holds(path, bytes);
}

void replace_file(const std::string& path, std::string_view bytes) {
  DraftFile draft(path);
  if (std::rename(draft.write(bytes).c_str(), path.c_str()) != 0) cannot_write(path);
}

void write_expendable_file(const std::string& path, std::string_view bytes) {
  DraftFile draft(path);
  publish(draft.write(bytes, false), path);
}

void remove_stale_drafts(const std::string& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    // Taking a lock and letting go of it removes its file.
    if (name.starts_with(kDraftPrefix) && name.ends_with(kDraftSuffix))
      const FileLock lock(entry.path());
  }
}

FileLock::FileLock(std::string path) : path_(std::move(path)) {
  // The last holder may remove the file between our opening and locking it.
  for (int tries_left = 100;; --tries_left) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0) return;
    held_by_another_ = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (held_by_another_ || is_at(descriptor_, path_) || tries_left == 0) return;
    close(descriptor_);
  }
}

FileLock::~FileLock() {
  if (descriptor_ < 0) return;
  if (!held_by_another_) unlink(path_.c_str());
  close(descriptor_);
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

TemporaryFolder::TemporaryFolder(const std::string& stem)
    : path_(fs::temp_directory_path() / (stem + "-XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr)
    throw HarnessError("cannot make a folder in " + fs::temp_directory_path().string());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void refuse_to_overwrite(const char* option, const std::string& path) {
  throw InvalidInput(option, path + " exists, and is left as it is; choose another name");
}

void write_or_refuse(const char* option, const std::string& path, std::string_view bytes) {
  if (!write_new_file(path, bytes)) refuse_to_overwrite(option, path);
}

std::string require_folder_at(const std::string& path, const std::string& option) {
  std::error_code ignored;
  std::filesystem::path existing = std::filesystem::absolute(path);
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!std::filesystem::is_directory(existing, ignored))
    throw InvalidInput(option, existing.string() + " is not a folder");
  return existing;
}

}  // namespace tilecheck
