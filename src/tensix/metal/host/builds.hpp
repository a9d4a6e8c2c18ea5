#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "tensix/metal/host/installation.hpp"
#include "tensix/metal/kernel_image.hpp"
#include "tensix/metal/runtime/layout.hpp"

namespace tilecheck::metal {

/// What we make of one of TT-Metalium's builds.
struct Build {
  /// A scratchpad's address is one of the kernel's common runtime arguments.
  struct Scratchpad {
    uint32_t argument;
    uint32_t bytes;
  };

  std::string source;
  /// Null if it could not be built.
  std::unique_ptr<KernelImage> image;
  std::string error;
  std::vector<Scratchpad> scratchpads;
  /// It has code for the math thread alone, which no skeleton sees.
  bool hides_arithmetic = false;
  /// The sum of its ExecutionBits when they were last reported.
  size_t reported_bits = 0;
};

/// Builds kernels for the interpreter, and keeps them beside the recorded arguments until one of
/// their files changes. Folders are named as in a token.
class Builds {
 public:
  explicit Builds(const Installation& installation) : installation_(installation) {}

  /// Builds those that are new, in parallel.
  void ensure(const std::set<std::string>& folders);
  /// It may have gone stale since.
  bool was_built(const std::string& folder) const;
  Build& operator[](const std::string& folder) { return builds_.at(folder); }

  /// Throws HarnessError.
  Layout layout_for(const std::string& firmware_folder);

 private:
  void load(const std::filesystem::path& folder, Build& build);
  /// Gives the files that it is made of.
  Words build_if_stale(const std::filesystem::path& folder, const std::string& entry,
                       const Words& more_flags);
  uint64_t hash_of(const std::string& file);

  const Installation& installation_;
  std::map<std::string, Build> builds_;
  std::mutex hashes_mutex_;
  std::map<std::pair<std::string, std::filesystem::file_time_type>, uint64_t> hashes_;
};

}  // namespace tilecheck::metal
