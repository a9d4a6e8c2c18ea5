#include "backend/metal_setup.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "case/chip.hpp"
#include "core/error.hpp"
#include "core/locations.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

/// Older ones reject the vendor's headers.
constexpr int kOldestClang = 19;
constexpr int kNewestClangTried = 30;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// By its versioned name, as a plain `clang++` is often too old.
std::string llvm_tool(const std::string& name, const char* override) {
  if (const std::string given = variable(override); !given.empty()) {
    if (access(given.c_str(), X_OK) == 0) return fs::absolute(given);
    throw HarnessError(
        fmt::format("{} is {}, which is not the path of a program", override, in_quotes(given)));
  }
  for (int version = kOldestClang; version <= kNewestClangTried; ++version) {
    std::istringstream folders(variable("PATH"));
    for (std::string folder; std::getline(folders, folder, ':');) {
      const fs::path path = fs::path(folder) / fmt::format("{}-{}", name, version);
      if (access(path.c_str(), X_OK) == 0) return fs::absolute(path);
    }
  }
  return "";
}

/// Debian has no C++ library for bare RISC-V. That for Arm has the same headers.
std::vector<std::string> newlib_headers() {
  const std::string given = variable("TILECHECK_NEWLIB");
  const fs::path newlib = fs::absolute(given.empty() ? "/usr/include/newlib" : given);
  if (!fs::exists(newlib / "stdio.h")) return {};
  std::error_code missing;
  for (const auto& version : fs::directory_iterator(newlib / "c++", missing)) {
    if (fs::exists(version.path() / "arm-none-eabi"))
      return {version.path(), version.path() / "arm-none-eabi", newlib};
  }
  return {};
}

fs::path cache_folder() {
  const std::string cache = variable("XDG_CACHE_HOME");
  const std::string home = variable("HOME");
  if (cache.empty() && home.empty())
    throw HarnessError("set HOME or XDG_CACHE_HOME, for the kernels' builds");
  return fs::absolute(cache.empty() ? home + "/.cache" : cache) / "tilecheck/metal";
}

std::string in_front_of(const char* name, const std::string& entry) {
  const std::string rest = variable(name);
  return fmt::format("{}={}{}{}", name, entry, rest.empty() ? "" : ":", rest);
}

/// These need the vendor's firmware, or would lead TT-Metalium past our chip.
bool must_be_unset(std::string_view name) {
  constexpr std::array kStarts{"WATCHER",
                               "DPRINT",
                               "DEVICE_PROFILER",
                               "STREAMING_PROFILER",
                               "NOC_DEBUG",
                               "MOCK_CLUSTER",
                               "EMULE",
                               "JIT_SERVER",
                               "CCACHE",
                               "VISIBLE_DEVICES",
                               "OPERATION_TIMEOUT",
                               "SKIP_LOADING_FW"};
  return name == "TT_VISIBLE_DEVICES" || std::ranges::any_of(kStarts, [&](const char* start) {
           return name.starts_with(std::string("TT_METAL_") + start);
         });
}

}  // namespace

void find_kernel_tools(metal::Settings& settings) {
  settings.compiler = llvm_tool("clang++", "TILECHECK_CLANG");
  settings.linker = llvm_tool("ld.lld", "TILECHECK_LLD");
  settings.standard_headers = newlib_headers();
  std::string missing;
  if (settings.compiler.empty()) missing += " clang-19";
  if (settings.linker.empty()) missing += " lld-19";
  if (settings.standard_headers.empty()) missing += " libnewlib-dev libstdc++-arm-none-eabi-dev";
  if (missing.empty()) return;
  throw HarnessError(
      fmt::format("real kernels are built with tools that are not installed. On Debian or "
                  "Ubuntu:\n  sudo apt-get install{}\n"
                  "Elsewhere, name them in TILECHECK_CLANG, TILECHECK_LLD and TILECHECK_NEWLIB, as "
                  "docs/metal.md says.",
                  missing));
}

metal::Settings chip_settings(const std::string& arch) {
  const Arch chip = arch.empty() ? Arch::wormhole_b0 : parse_name<Arch>(arch, "chip", "--arch");
  if (chip == Arch::grayskull)
    throw InvalidInput("--arch", "real kernels run on wormhole_b0 and blackhole only");
  metal::Settings settings{.arch = std::string(name_of(chip)),
                           .cache = cache_folder(),
                           .library = chip_file("libtilecheck-chip.so"),
                           .runtime = chip_file("runtime")};
  find_kernel_tools(settings);
  return settings;
}

std::vector<std::string> on_our_chip(const metal::Settings& settings,
                                     const std::vector<std::string>& command) {
  std::vector<std::string> words{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (must_be_unset(name)) words.insert(words.end(), {"-u", name});
  }
  // The loader splits LD_PRELOAD at spaces.
  fs::path preload = chip_file("libtilecheck-preload.so");
  if (preload.string().find(' ') != std::string::npos) {
    words.push_back(in_front_of("LD_LIBRARY_PATH", preload.parent_path()));
    preload = preload.filename();
  }
  words.insert(
      words.end(),
      {in_front_of("LD_PRELOAD", preload),
       fmt::format("{}={}", metal::kSettingsVariable, nlohmann::json(settings).dump()),
       "TILECHECK_CHIP_LIBRARY=" + settings.library,
       // The chip replaces this. If it never gets to, no card is opened in its place.
       "TT_METAL_SIMULATOR=/tilecheck/was/not/preloaded.so", "TT_METAL_SLOW_DISPATCH_MODE=1",
       "TT_METAL_DISABLE_PRECOMPILED_FW=1", "TT_METAL_INSPECTOR=0", "TT_METAL_INSPECTOR_RPC=0",
       "TT_METAL_SHM_TRACKING_DISABLED=1"});
  if (variable("TT_LOGGER_LEVEL").empty()) words.emplace_back("TT_LOGGER_LEVEL=warn");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

}  // namespace tilecheck
