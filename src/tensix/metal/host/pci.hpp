#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensix/metal/geometry.hpp"

namespace tilecheck::metal {

/// The chip as a PCIe device. The host reaches the NoC through windows that it points at tiles.
class Pci {
 public:
  struct Target {
    /// Several for a multicast, and none where there is no tile.
    std::vector<Node> nodes;
    uint64_t address = 0;
  };

  explicit Pci(const Geometry& geometry) : geometry_(geometry) {}

  uint32_t read_config(uint32_t device, uint32_t offset) const;
  /// False unless it is a write to the registers of the windows.
  bool configures(uint64_t address, const void* data, uint32_t bytes);
  Target target_of(uint64_t address) const;

 private:
  Target target_from(uint32_t end, uint32_t start, bool is_multicast, uint64_t address) const;
  Target wormhole_target(uint64_t offset) const;
  Target blackhole_target(uint64_t address) const;

  Geometry geometry_;
  std::array<uint32_t, 1024> windows_{};
};

}  // namespace tilecheck::metal
