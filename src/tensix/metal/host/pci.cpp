#include "tensix/metal/host/pci.hpp"

#include <cstring>

namespace tilecheck::metal {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kBar0 = uint64_t{1} << 32;
constexpr uint64_t kBar2 = kBar0 + 512 * kMiB;
constexpr uint64_t kBar4 = uint64_t{8} << 32;
constexpr uint64_t kWindowRegisters = 0x1fc0'0000;
/// Wormhole's BAR 4 is the end of its BAR 0 again.
constexpr uint64_t kWormholeBar4Offset = 480 * kMiB;

struct WindowKind {
  uint32_t count;
  uint32_t size_bits;
};
constexpr std::array<WindowKind, 3> kWormholeWindows{{{156, 20}, {10, 21}, {20, 24}}};
/// These are in BAR 0. Those of 4 GiB in BAR 4 come after them.
constexpr WindowKind kBlackholeWindows{202, 21};

constexpr uint64_t low_bits(uint64_t value, uint32_t count) {
  return value & ((uint64_t{1} << count) - 1);
}

uint64_t offset_in_bar0(Arch arch, uint64_t address) {
  return arch == Arch::wormhole_b0 && address >= kBar4 ? address - kBar4 + kWormholeBar4Offset
                                                       : address - kBar0;
}

}  // namespace

uint32_t Pci::read_config(uint32_t device, uint32_t offset) const {
  constexpr uint32_t kTenstorrent = 0x1e52;
  constexpr uint32_t kFirstBar = 0x10;
  constexpr uint64_t kIs64Bit = 4;
  constexpr std::array kBars{kBar0, kBar2, kBar4};
  if (device != 0) return ~0U;
  if (offset == 0)
    return kTenstorrent | (geometry_.arch == Arch::blackhole ? 0xb140U : 0x401eU) << 16;
  const uint32_t bar = (offset - kFirstBar) / 8;
  return bar < kBars.size() ? (kBars[bar] | kIs64Bit) >> (offset % 8 * 8) : 0;
}

bool Pci::configures(uint64_t address, const void* data, uint32_t bytes) {
  const uint64_t offset = offset_in_bar0(geometry_.arch, address) - kWindowRegisters;
  if (offset >= sizeof windows_ || offset + bytes > sizeof windows_) return false;
  std::memcpy(reinterpret_cast<char*>(windows_.data()) + offset, data, bytes);
  return true;
}

Pci::Target Pci::target_from(uint32_t end, uint32_t start, bool is_multicast,
                             uint64_t address) const {
  const auto last = geometry_.node_at(end, 0);
  const auto first = is_multicast ? geometry_.node_at(start, 0) : last;
  if (!first || !last) return {};
  return {is_multicast ? geometry_.workers_between(*first, *last, 0) : std::vector{*last}, address};
}

Pci::Target Pci::wormhole_target(uint64_t offset) const {
  size_t first = 0;
  for (const auto [count, size_bits] : kWormholeWindows) {
    if (offset >> size_bits < count) {
      const size_t window = first + (offset >> size_bits);
      const uint64_t setting = uint64_t{windows_[2 * window + 1]} << 32 | windows_[2 * window];
      const uint64_t route = setting >> (36 - size_bits);
      return target_from(
          route, route >> 12, (route >> 25 & 1) != 0,
          low_bits(setting, 36 - size_bits) << size_bits | low_bits(offset, size_bits));
    }
    offset -= uint64_t{count} << size_bits;
    first += count;
  }
  return {};
}

Pci::Target Pci::blackhole_target(uint64_t address) const {
  const auto [count, size_bits] = kBlackholeWindows;
  if (const uint64_t large = (address - kBar4) >> 32; large < 8) {
    const uint32_t* setting = &windows_[3 * (count + large)];
    return target_from(setting[1], 0, false, uint64_t{setting[0]} << 32 | low_bits(address, 32));
  }
  const uint64_t window = (address - kBar0) >> size_bits;
  if (window >= count) return {};
  const uint32_t* setting = &windows_[3 * window];
  const uint64_t route = (uint64_t{setting[2]} << 32 | setting[1]) >> 11;
  return target_from(
      route, route >> 12, (route >> 26 & 1) != 0,
      (low_bits(setting[1], 11) << 32 | setting[0]) << size_bits | low_bits(address, size_bits));
}

Pci::Target Pci::target_of(uint64_t address) const {
  return geometry_.arch == Arch::blackhole
             ? blackhole_target(address)
             : wormhole_target(offset_in_bar0(geometry_.arch, address));
}

}  // namespace tilecheck::metal
