#pragma once

#include <optional>

#include "case/tensor_type.hpp"

namespace tilecheck {

enum class Arch : uint8_t { wormhole_b0, blackhole, grayskull };
inline constexpr std::array<std::string_view, 3> kArchNames{"wormhole_b0", "blackhole",
                                                            "grayskull"};
constexpr Names names_of(Arch /*tag*/) { return kArchNames; }

/// The TT-Metalium release whose firmware a profile has. A case that names none has the oldest, so
/// that what fitted L1 when it was stored still does.
enum class Release : uint8_t { v0_59, v0_81 };
inline constexpr std::array<std::string_view, 2> kReleaseNames{"0.59", "0.81"};
constexpr Names names_of(Release /*tag*/) { return kReleaseNames; }

/// The "device" of a case: a profile and its overrides.
struct DeviceConfig {
  Arch arch = Arch::wormhole_b0;
  /// The number of cores along x and along y.
  std::optional<Core> grid{};
  std::optional<int64_t> l1_bytes{};
  std::optional<int64_t> dram_banks{};
  std::optional<int64_t> l1_alignment{};
  std::optional<int64_t> dram_alignment{};
  Release release = Release::v0_59;
  bool operator==(const DeviceConfig&) const = default;
};

struct Chip {
  Core grid;
  int64_t l1_bytes;
  /// Firmware owns what lies below.
  int64_t l1_unreserved_base;
  int64_t dram_banks;
  int64_t dram_bank_bytes;
  int64_t l1_alignment;
  int64_t dram_alignment;
  // What a program may have on one core.
  size_t circular_buffers = 32;
  size_t runtime_args = 256;

  // Rates of the cost model.
  double clock_ghz;
  double dram_bank_gb_per_s;
  double noc_bytes_per_cycle;
  double pcie_gb_per_s;
  double dispatch_us = 2.0;
  double traced_dispatch_us = 0.5;
  double transfer_issue_cycles = 10;
  double barrier_cycles = 100;
  double lanes_per_cycle = 32;
  double products_per_cycle = 1024;

  int64_t alignment(BufferType type) const {
    return type == BufferType::l1 ? l1_alignment : dram_alignment;
  }
  int64_t bank_count(BufferType type) const {
    return type == BufferType::l1 ? grid.x * grid.y : dram_banks;
  }
  /// What a shard grid in this memory must lie within.
  Core bank_grid(BufferType type) const {
    return type == BufferType::l1 ? grid : Core{dram_banks, 1};
  }
};

Chip chip_of(const DeviceConfig& device);

/// "a wormhole_b0 with 8x8 cores and 12 DRAM banks"
std::string to_text(const DeviceConfig& device);

}  // namespace tilecheck
