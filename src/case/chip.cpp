#include "case/chip.hpp"

#include <fmt/format.h>

namespace tilecheck {
namespace {

// In the order of Arch. docs/device-model.md gives the sources.
constexpr std::array<Chip, 3> kProfiles{{
    {.grid = {8, 8},
     .l1_bytes = 1'499'136,
     .l1_unreserved_base = 97'248,
     .dram_banks = 12,
     .dram_bank_bytes = 1 << 30,
     .l1_alignment = 16,
     .dram_alignment = 32,
     .clock_ghz = 1.0,
     .dram_bank_gb_per_s = 288.0 / 12,
     .noc_bytes_per_cycle = 32,
     .pcie_gb_per_s = 25},
    {.grid = {13, 10},
     .l1_bytes = 1'572'864,
     .l1_unreserved_base = 98'304,
     .dram_banks = 8,
     .dram_bank_bytes = 4'278'190'080,
     .l1_alignment = 16,
     .dram_alignment = 64,
     .clock_ghz = 1.35,
     .dram_bank_gb_per_s = 512.0 / 8,
     .noc_bytes_per_cycle = 64,
     .pcie_gb_per_s = 50},
    {.grid = {12, 9},
     .l1_bytes = 1'048'576,
     .l1_unreserved_base = 107'328,
     .dram_banks = 8,
     .dram_bank_bytes = 1 << 30,
     .l1_alignment = 16,
     .dram_alignment = 32,
     .clock_ghz = 1.2,
     .dram_bank_gb_per_s = 118.0 / 8,
     .noc_bytes_per_cycle = 32,
     .pcie_gb_per_s = 25},
}};

void take_firmware_0_81(Chip& chip, Arch arch) {
  // That release has no Grayskull.
  if (arch == Arch::grayskull) return;
  chip.l1_unreserved_base = arch == Arch::blackhole ? 111'744 : 105'824;
  chip.circular_buffers = arch == Arch::blackhole ? 64 : 32;
  chip.runtime_args = 341;
}

}  // namespace

Chip chip_of(const DeviceConfig& device) {
  Chip chip = kProfiles.at(static_cast<size_t>(device.arch));
  if (device.release == Release::v0_81) take_firmware_0_81(chip, device.arch);
  chip.grid = device.grid.value_or(chip.grid);
  chip.l1_bytes = device.l1_bytes.value_or(chip.l1_bytes);
  chip.dram_banks = device.dram_banks.value_or(chip.dram_banks);
  chip.l1_alignment = device.l1_alignment.value_or(chip.l1_alignment);
  chip.dram_alignment = device.dram_alignment.value_or(chip.dram_alignment);
  return chip;
}

std::string to_text(const DeviceConfig& device) {
  const Chip chip = chip_of(device);
  return fmt::format("a {} with {}x{} cores and {} DRAM banks", name_of(device.arch), chip.grid.x,
                     chip.grid.y, chip.dram_banks);
}

}  // namespace tilecheck
