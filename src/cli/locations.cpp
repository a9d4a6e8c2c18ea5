#include "cli/locations.hpp"

#include <filesystem>

#include "core/error.hpp"

namespace tilecheck::cli {

namespace fs = std::filesystem;

std::string corpus_folder() {
  const fs::path folder = fs::path(TILECHECK_SOURCE_DIR) / "corpus";
  if (!fs::is_directory(folder))
    throw HarnessError("the corpus is missing from " + folder.string());
  return folder;
}

std::string fuzzer_path(const std::string& target) {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {here, here.parent_path() / "fuzz"}) {
    if (const fs::path path = folder / ("tilecheck-fuzz-" + target); fs::exists(path)) return path;
  }
  throw HarnessError(
      "the fuzzers are not built: use `./run fuzz`, or `cmake --preset fuzz && cmake --build "
      "--preset fuzz`");
}

}  // namespace tilecheck::cli
