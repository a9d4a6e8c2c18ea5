#include "cli/locations.hpp"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "core/error.hpp"

namespace tilecheck::cli {

namespace fs = std::filesystem;

namespace {

std::optional<fs::path> find_fuzzer(const std::string& target) {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {here, here.parent_path() / "fuzz"}) {
    if (fs::path path = folder / ("tilecheck-fuzz-" + target); fs::exists(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

bool fuzzers_are_built() { return find_fuzzer("cases").has_value(); }

std::string seed_folder(const std::string& target) {
  const fs::path folder =
      fs::path(TILECHECK_SOURCE_DIR) / (target == "replies" ? "fuzz/replies" : "corpus");
  if (!fs::is_directory(folder))
    throw HarnessError("the corpus is missing from " + folder.string());
  return folder;
}

void offer_python_package() {
  const std::string folder = fs::path(TILECHECK_SOURCE_DIR) / "src" / "python";
  const char* given = std::getenv("PYTHONPATH");
  const std::string path = given != nullptr ? given : "";
  if (!fs::is_directory(folder) || path.starts_with(folder)) return;
  setenv("PYTHONPATH", (path.empty() ? folder : folder + ":" + path).c_str(), 1);
}

std::string fuzzer_path(const std::string& target) {
  if (const auto path = find_fuzzer(target)) return *path;
  throw HarnessError(
      "the fuzzers are not built: use `./run fuzz`, or `cmake --preset fuzz && cmake --build "
      "--preset fuzz`");
}

}  // namespace tilecheck::cli
