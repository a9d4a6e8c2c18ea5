#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "tensix/metal/chip_memory.hpp"
#include "tensix/metal/clock.hpp"
#include "tensix/metal/processor.hpp"

namespace tilecheck::metal {

/// The math thread touches no memory, so it is followed within the unpack thread's build.
enum class Role : uint8_t { brisc, ncrisc, unpack, pack };
inline constexpr std::array<std::string_view, kThreadsPerCore> kRoleNames{"BRISC", "NCRISC",
                                                                          "unpack", "pack"};

struct Span {
  uint32_t address = 0;
  uint32_t bytes = 0;

  uint32_t end() const { return address + bytes; }
  bool holds(uint32_t place) const { return place - address < bytes; }
};

/// A circular buffer, or a scratchpad, which has no id.
struct LocalBuffer : Span {
  std::optional<uint32_t> id{};
  uint32_t pages = 0;
};

struct CorePlan {
  Node node;
  /// By Role.
  std::array<KernelImage*, kThreadsPerCore> kernels{};
  std::vector<LocalBuffer> buffers{};
  /// Its compute kernel has code for the math thread that the skeleton does not see.
  bool hides_arithmetic = false;
};

/// What a release's headers say of the low end of L1 and of the registers.
struct Firmware {
  /// Runtime arguments and semaphores. Below lies what kernels may only read.
  Span arguments;
  /// Apart from these, where the dataflow API keeps its own state.
  std::vector<Span> writable;
  /// Those of circular buffer 0.
  uint32_t pushes_register = 0;
  uint32_t pops_register = 0;
  std::vector<uint8_t> boot_l1{};
};

/// A kernel of which nothing can be said.
struct Unchecked {
  std::string source;
  std::string reason;
};

struct LaunchResult {
  std::vector<Finding> findings{};
  std::vector<Finding> warnings{};
  std::vector<Unchecked> unchecked{};
  /// The marks of the garbage that it read.
  std::vector<Mark> origins{};
  /// False if the kernels were stopped, or went on from a value that is not known. No tensor's
  /// values then mean anything.
  bool is_faithful = true;
};

/// Past these a thread counts as an endless loop, and a launch as too large to check.
struct LaunchLimits {
  uint64_t quiet_instructions = 1 << 28;
  uint64_t instructions = uint64_t{1} << 32;
  uint64_t communications = 1 << 22;
  size_t accesses = 1 << 25;
};

/// Runs programs under the sanitizer.
class Launcher {
 public:
  explicit Launcher(ChipMemory& memory, LaunchLimits limits = {})
      : memory_(memory), limits_(limits) {}

  /// The seed chooses how threads interleave, and when transfers land.
  LaunchResult run(const Firmware& firmware, const std::vector<CorePlan>& cores, uint64_t seed);

 private:
  ChipMemory& memory_;
  LaunchLimits limits_;
  /// Kept between launches for their memory's sake.
  std::deque<Processor> processors_;
};

}  // namespace tilecheck::metal
