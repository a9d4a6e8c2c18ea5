#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "case/chip.hpp"

namespace tilecheck::metal {

/// A place on the NoC's grid, as NoC 0 counts.
struct Node {
  uint32_t x = 0;
  uint32_t y = 0;
  auto operator<=>(const Node&) const = default;
};

/// What silicon fixes. Coordinates in registers have x in their low six bits, and y in the next.
struct Geometry {
  Arch arch;
  Node size;
  uint32_t l1_bytes;
  uint32_t dram_channels;
  /// A channel of Wormhole holds two banks.
  uint32_t banks_per_channel;
  uint64_t dram_bank_bytes;
  uint32_t dram_read_alignment;
  uint32_t packet_bytes;
  uint32_t circular_buffers;

  /// Nothing for coordinates that no tile has.
  std::optional<Node> node_at(uint32_t coordinates, uint32_t noc) const;
  bool is_worker(Node node) const;
  std::optional<uint32_t> dram_channel(Node node) const;
  /// The workers of a multicast. One whose start lies past its end wraps round the chip.
  std::vector<Node> workers_between(Node start, Node end, uint32_t noc) const;
  /// A worker's coordinates as kernels use them, and as the NoC itself counts.
  uint32_t translated(Node worker) const;
  uint32_t untranslated(Node worker, uint32_t noc) const;
  Core logical(Node worker) const;
};

/// Throws InvalidInput for Grayskull, which current releases do not run on.
Geometry geometry_of(Arch arch);

}  // namespace tilecheck::metal
