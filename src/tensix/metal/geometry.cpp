#include "tensix/metal/geometry.hpp"

#include <array>

#include "core/error.hpp"

namespace tilecheck::metal {
namespace {

// From 16 on, Wormhole's translated coordinates name these columns and rows.
constexpr uint32_t kFirstTranslated = 16;
constexpr std::array<uint32_t, 10> kWormholeColumns{0, 5, 1, 2, 3, 4, 6, 7, 8, 9};
constexpr std::array<uint32_t, 12> kWormholeRows{0, 6, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11};

// The DRAM channel in each row of a column, or -1.
constexpr std::array<int, 12> kWormholeWest{0, 0, -1, -1, -1, 1, 1, 1, -1, -1, -1, 0};
constexpr std::array<int, 12> kWormholeEast{2, 2, 3, 4, 4, 5, 5, 5, 4, 3, 3, 2};
constexpr std::array<int, 12> kBlackholeChannels{0, 0, 1, 1, 2, 3, 3, 3, 2, 2, 1, 0};

std::optional<uint32_t> wormhole_axis(uint32_t value, std::span<const uint32_t> lines,
                                      uint32_t noc) {
  if (value < lines.size()) return noc == 0 ? value : lines.size() - 1 - value;
  if (value - kFirstTranslated < lines.size()) return lines[value - kFirstTranslated];
  return std::nullopt;
}

std::optional<Node> blackhole_node(uint32_t x, uint32_t y) {
  // Translated DRAM is two columns, with three rows for each channel.
  constexpr std::array<uint32_t, 4> kRowOfChannel{0, 2, 4, 5};
  if ((x == 17 || x == 18) && y >= 12 && y < 24)
    return Node{x == 17 ? 0U : 9U, kRowOfChannel[(y - 12) / 3]};
  if (x < 17 && y < 12) return Node{x, y};
  // Translated Ethernet and PCIe tiles have no model, so any tile of their rows will do.
  if (y == 25 && x >= 20 && x < 34) return Node{1, 1};
  if (y == 24 && x == 19) return Node{2, 0};
  return std::nullopt;
}

bool is_in_span(uint32_t value, uint32_t start, uint32_t end) {
  return start <= end ? value >= start && value <= end : value >= start || value <= end;
}

}  // namespace

Geometry geometry_of(Arch arch) {
  if (arch == Arch::wormhole_b0) return {arch, {10, 12}, 1'499'136, 6, 2, 1 << 30, 32, 8192, 32};
  if (arch == Arch::blackhole)
    return {arch, {17, 12}, 1'572'864, 8, 1, 4'278'190'080, 64, 16384, 64};
  throw InvalidInput("--arch", "real kernels run on wormhole_b0 and blackhole only");
}

std::optional<Node> Geometry::node_at(uint32_t coordinates, uint32_t noc) const {
  const uint32_t x = coordinates & 63;
  const uint32_t y = coordinates >> 6 & 63;
  if (arch == Arch::blackhole) return blackhole_node(x, y);
  const auto column = wormhole_axis(x, kWormholeColumns, noc);
  const auto row = wormhole_axis(y, kWormholeRows, noc);
  return column && row ? std::optional(Node{*column, *row}) : std::nullopt;
}

bool Geometry::is_worker(Node node) const {
  if (arch == Arch::blackhole) return node.y >= 2 && node.x != 0 && node.x != 8 && node.x != 9;
  return node.x % 5 != 0 && node.y % 6 != 0;
}

std::optional<uint32_t> Geometry::dram_channel(Node node) const {
  int channel = -1;
  if (arch == Arch::blackhole) {
    if (node.x % 9 == 0) channel = kBlackholeChannels[node.y] + (node.x == 0 ? 0 : 4);
  } else if (node.x % 5 == 0) {
    channel = (node.x == 0 ? kWormholeWest : kWormholeEast)[node.y];
  }
  return channel < 0 ? std::nullopt : std::optional<uint32_t>(channel);
}

std::vector<Node> Geometry::workers_between(Node start, Node end, uint32_t noc) const {
  // NoC 1 flows the other way.
  if (noc == 1) std::swap(start, end);
  std::vector<Node> workers;
  for (uint32_t y = 0; y < size.y; ++y) {
    for (uint32_t x = 0; x < size.x; ++x) {
      if (is_in_span(x, start.x, end.x) && is_in_span(y, start.y, end.y) && is_worker({x, y}))
        workers.push_back({x, y});
    }
  }
  return workers;
}

uint32_t Geometry::translated(Node worker) const {
  if (arch == Arch::blackhole) return worker.x | worker.y << 6;
  const Core core = logical(worker);
  return (18 + core.x) | (18 + core.y) << 6;
}

uint32_t Geometry::untranslated(Node worker, uint32_t noc) const {
  if (noc == 0 || arch == Arch::blackhole) return worker.x | worker.y << 6;
  return (size.x - 1 - worker.x) | (size.y - 1 - worker.y) << 6;
}

Core Geometry::logical(Node worker) const {
  if (arch == Arch::blackhole) return {worker.x - (worker.x > 9 ? 3 : 1), worker.y - 2};
  return {worker.x - (worker.x > 5 ? 2 : 1), worker.y - (worker.y > 6 ? 2 : 1)};
}

}  // namespace tilecheck::metal
