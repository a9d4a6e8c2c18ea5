#pragma once

#include <map>
#include <string>
#include <vector>

#include "case/kernel_lines.hpp"
#include "properties/engine/groups.hpp"
#include "report/junit.hpp"

namespace tilecheck {

/// What the chip saw while a command ran.
struct MetalReport {
  /// All that have one signature and one line.
  struct Entry {
    Finding finding;
    /// The pytest that showed it first.
    std::string test{};
    int64_t count = 1;
  };

  uint64_t seed = 0;
  std::string arch{};
  int command_status = 0;
  bool was_opened = false;
  bool host_read_unknown = false;
  int64_t launches = 0;
  KernelCoverage coverage{};
  /// The reason, by the kernel's file.
  std::map<std::string, std::string> unchecked{};
  std::vector<Entry> findings{};
  std::vector<Entry> known{};
  std::vector<Entry> warnings{};
  /// Why the chip had to end a process.
  std::vector<std::string> errors{};

  /// Reads the chip's file. A command's findings have no traits, so no entry that rests on them
  /// accepts one.
  void add_events(const std::string& path, const std::vector<Group>& accepted);

  /// The command failed as a test does, after it had read values that are not known here.
  bool command_is_excused() const { return command_status == 1 && host_read_unknown; }
  /// Why the run is no pass although it has no finding, or nothing.
  std::string shortcoming() const;
};

std::string metal_text(const MetalReport& report);
Json metal_json(const MetalReport& report);
std::vector<JunitCase> metal_junit(const MetalReport& report);

}  // namespace tilecheck
