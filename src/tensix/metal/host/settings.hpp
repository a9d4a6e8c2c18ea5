#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tilecheck::metal {

inline constexpr const char* kSettingsVariable = "TILECHECK_CHIP";

/// What the command tells the chip, as JSON in the environment of the process that loads it.
struct Settings {
  std::string arch;
  uint64_t seed = 0;
  /// The file that the chip adds its events to, one line of JSON each. It may be empty.
  std::string events;
  std::string cache;
  std::string library;
  /// The folder of the code that is built with each kernel.
  std::string runtime;
  std::string compiler;
  std::string linker;
  std::vector<std::string> standard_headers;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Settings, arch, seed, events, cache, library, runtime, compiler,
                                 linker, standard_headers)
};

}  // namespace tilecheck::metal
