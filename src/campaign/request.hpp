#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/choice.hpp"
#include "properties/engine/run_part.hpp"

namespace tilecheck {

inline constexpr const char* kDefaultOut = "tilecheck-out";
inline constexpr int64_t kMostGeneratedSteps = 200;
inline constexpr int64_t kMostGeneratedElements = int64_t{1} << 24;

/// What generated tensors are kept to. An empty list means all.
struct Filters {
  std::vector<std::string> layouts{};
  std::vector<std::string> buffer_types{};
  std::vector<std::string> memory_layouts{};
  bool tile_aligned = false;
  int64_t min_elements = 0;
  bool operator==(const Filters&) const = default;
};

/// The options of a run, as they were typed.
struct RunRequest : BackendChoice {
  std::optional<uint64_t> seed;
  std::optional<int64_t> cases;
  std::optional<double> seconds;
  std::optional<double> shrink_seconds;
  std::optional<RunPart> shard;
  int jobs = 1;

  std::vector<std::string> properties;
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::optional<int64_t> max_steps;
  std::optional<int64_t> max_elements;
  Filters filters;
  /// The folder of a model's calls.
  std::string from;

  std::string out;
  std::string known;
  bool resume = false;
};

inline std::string out_folder(const RunRequest& request) {
  return request.out.empty() ? kDefaultOut : request.out;
}

}  // namespace tilecheck
