#include "core/locations.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "core/error.hpp"
#include "core/names.hpp"

namespace tilecheck {

namespace fs = std::filesystem;

namespace {

fs::path command_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

/// The first of these paths, taken from the command's folder, that exists.
std::optional<fs::path> find_near_command(std::initializer_list<const char*> folders,
                                          const std::string& name) {
  for (const char* folder : folders) {
    const fs::path path = command_folder() / folder / name;
    if (std::error_code unreadable; fs::exists(path, unreadable)) return fs::canonical(path);
  }
  return std::nullopt;
}

/// A build tree has links to the checkout beside the command. An install has it in bin, and its
/// instrumented copy in libexec/tilecheck.
std::optional<fs::path> find_shared(const std::string& name) {
  return find_near_command({"share/tilecheck", "../share/tilecheck", "../../share/tilecheck"},
                           name);
}

std::optional<fs::path> find_fuzzer(const std::string& target) {
  return find_near_command({".", "../fuzz", "../libexec/tilecheck"}, "tilecheck-fuzz-" + target);
}

}  // namespace

void become_instrumented(char** argv) {
  const auto copy = find_near_command({".", "../libexec/tilecheck"}, "tilecheck-instrumented");
  if (!copy || fs::equivalent(*copy, "/proc/self/exe")) return;
  execv(copy->c_str(), argv);
  throw HarnessError("cannot run " + copy->string());
}

std::string seed_folder(const std::string& target) {
  const std::string name = target == "replies" ? "replies" : "corpus";
  if (const auto folder = find_shared(name)) return *folder;
  const fs::path expected = command_folder().parent_path() / "share/tilecheck" / name;
  throw HarnessError("the corpus is missing from " + expected.string());
}

std::string chip_file(const std::string& name) {
  if (const auto path = find_shared(name)) return *path;
  throw HarnessError(
      "this tilecheck was built without the chip for real kernels. Install libdw-dev (elfutils), "
      "and then build or install tilecheck again.");
}

std::optional<std::string> shipped_known_file(const std::string& name) {
  if (name.find('/') != std::string::npos) return std::nullopt;
  return find_shared("known/" + name + ".json");
}

void offer_python_package() {
  const std::string folder = find_shared("python").value_or("");
  const char* given = std::getenv("PYTHONPATH");
  const std::string path = given != nullptr ? given : "";
  if (folder.empty() || (path + ":").starts_with(folder + ":")) return;
  setenv("PYTHONPATH", (path.empty() ? folder : folder + ":" + path).c_str(), 1);
}

std::string fuzzer_path(const std::string& target) {
  if (const auto path = find_fuzzer(target)) return *path;
  if (fs::exists(command_folder() / "share/tilecheck")) {
    throw HarnessError(
        "the fuzzers are not built: use `./run fuzz --sanitize`, or `cmake --preset fuzz && cmake "
        "--build "
        "--preset fuzz`");
  }
  throw HarnessError(
      "the fuzzers are not installed, as they need Clang. To add them, run this in a checkout of "
      "the same version:\n  ./run build-fuzzers && cmake --install build/fuzz --component fuzzers "
      "--prefix " +
      shell_word(command_folder().parent_path().string()));
}

}  // namespace tilecheck
