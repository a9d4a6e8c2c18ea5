#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "faults/faults.hpp"
#include "properties/campaign/shard.hpp"

namespace tilecheck::cli {

enum ExitStatus : uint8_t { kNothingFound = 0, kFinding = 1, kBadInput = 2, kCouldNotRun = 3 };

/// What generated tensors are kept to. An empty list means all.
struct Filters {
  std::vector<std::string> layouts{};
  std::vector<std::string> buffer_types{};
  std::vector<std::string> memory_layouts{};
  bool tile_aligned = false;
  int64_t min_elements = 0;
  bool operator==(const Filters&) const = default;
};

/// The command line as typed. Each command reads the options that it declares.
struct Arguments {
  std::vector<std::string> files;
  std::string backend = "sim";
  std::string python = "python3";
  std::optional<double> timeout;
  std::vector<std::string> faults;
  bool json = false;
  bool strict = false;

  std::optional<uint64_t> seed;
  std::optional<int64_t> cases;
  std::optional<double> seconds;
  int jobs = 1;
  std::vector<std::string> properties;
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::string arch;
  std::optional<int64_t> max_steps;
  std::optional<int64_t> max_elements;
  Filters filters;

  std::string out;
  std::string dump;
  std::vector<std::string> targets;
  bool merge = false;
  bool score = false;
  bool no_fuzzer = false;
  std::string known;
  std::optional<double> shrink_seconds;
  std::string export_to;
  std::optional<Shard> shard;
  bool resume = false;
  std::string junit;

  std::vector<std::string> kernel_arguments;
  std::string grid;
  std::string reference;
  std::optional<double> tolerance;

  /// Set by a kernel author's program, in place of --backend.
  BackendFactory own_backend;
  /// The name of such a program, where the commands that are shown are for it and not for us.
  std::string program;
};

inline constexpr const char* kDefaultOut = "tilecheck-out";
inline constexpr int64_t kMostGeneratedSteps = 200;
inline constexpr int64_t kMostGeneratedElements = int64_t{1} << 24;

std::string out_folder(const Arguments& arguments);

/// Throws InvalidInput at `option` unless the path is a folder or can become one. Gives the nearest
/// folder that is there.
std::string require_folder_at(const std::string& path, const std::string& option);

/// --backend, spelt properly. Throws InvalidInput.
std::string backend_name(const Arguments& arguments);

/// Both throw InvalidInput for an unknown name.
Faults faults_of(const Arguments& arguments);
BackendFactory backend_factory(const Arguments& arguments);

/// The command that runs a module of our Python package with the interpreter of --python.
std::vector<std::string> python_command(const Arguments& arguments, const std::string& module);

/// The first word of a shell command that runs us.
std::string launcher(const Arguments& arguments);

/// The shell command that replays a file under the same backend and faults.
std::string replay_command(const Arguments& arguments, const std::string& file);

}  // namespace tilecheck::cli
