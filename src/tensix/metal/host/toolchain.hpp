#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tensix/metal/host/settings.hpp"

namespace tilecheck::metal {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// Stock Clang and LLD, for RV32IM. Each call throws HarnessError with the tool's first errors.
class Toolchain {
 public:
  /// `folder` holds a copy of the runtime, and what `prepare` builds of it.
  Toolchain(Settings settings, std::filesystem::path folder)
      : settings_(std::move(settings)), folder_(std::move(folder)) {}

  /// Changes with our flags and helper functions.
  std::string fingerprint() const;
  /// Fills the folder. It is needed only once.
  void prepare() const;
  const std::filesystem::path& folder() const { return folder_; }

  /// Replaces `elf` atomically. Gives the files that went into it.
  Words build(const std::filesystem::path& source, const Words& flags,
              const std::filesystem::path& elf) const;

 private:
  Words compile_command() const;
  void build_token() const;

  Settings settings_;
  std::filesystem::path folder_;
};

/// What follows this in a token is the folder of its build, in `kTokenNameBytes`.
inline constexpr std::string_view kTokenStart = "tilecheck build:";
inline constexpr size_t kTokenNameBytes = 496;

std::string read_whole(const std::filesystem::path& path);

}  // namespace tilecheck::metal
