#pragma once

#include <filesystem>

#include "tensix/metal/host/toolchain.hpp"

namespace tilecheck::metal {

/// The user's TT-Metalium, and the folder in our cache that stands in front of it. That has links
/// to all of it but the compiler, so nothing of the user's is changed.
class Installation {
 public:
  /// Makes the folder, unless another process has. Throws HarnessError.
  Installation(const Settings& settings, const std::filesystem::path& root,
               const std::filesystem::path& metal_library);

  /// Makes TT-Metalium in this process use our chip and our stand-in for its compiler.
  void take_over_environment() const;

  const Toolchain& toolchain() const { return toolchain_; }
  const std::filesystem::path& root() const { return root_; }
  /// Where TT-Metalium keeps a folder for each build.
  std::filesystem::path builds() const { return folder_ / "builds"; }
  /// Flags that put our files in front of the vendor's, for every kernel or for compute kernels.
  Words repair_flags() const;
  Words skeleton_flags() const;

 private:
  void fill(const Settings& settings) const;

  std::filesystem::path root_;
  std::filesystem::path folder_;
  Toolchain toolchain_;
};

}  // namespace tilecheck::metal
