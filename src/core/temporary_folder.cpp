#include "core/temporary_folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "core/error.hpp"

namespace tilecheck {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder(const std::string& stem)
    : path_(fs::temp_directory_path() / (stem + "-XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr)
    throw HarnessError("cannot make a folder in " + fs::temp_directory_path().string());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tilecheck
