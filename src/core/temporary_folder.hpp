#pragma once

#include <string>

namespace tilecheck {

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

}  // namespace tilecheck
