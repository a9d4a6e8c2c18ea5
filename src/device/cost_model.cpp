#include "device/cost_model.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

constexpr double kPerMicrosecond = 1e3;  // Of a rate in 10^9 per second.

}  // namespace

CostMeter::CostMeter(const Chip& chip)
    : chip_(chip),
      dram_bank_bytes_(chip.dram_banks),
      l1_port_bytes_(chip.bank_count(BufferType::l1)) {}

double CostMeter::transfer(BufferType type, int64_t bank, int64_t address, int64_t bytes,
                           bool is_write) {
  // Memory works in whole aligned words, so a narrow transfer wastes the rest of them.
  const int64_t word = chip_.alignment(type);
  const int64_t touched = ((address + bytes + word - 1) & -word) - (address & -word);
  if (type == BufferType::l1) {
    l1_port_bytes_[bank] += touched;
  } else {
    dram_bank_bytes_[bank] += touched;
    (is_write ? dram_bytes_written_ : dram_bytes_read_) += bytes;
  }
  return chip_.transfer_issue_cycles + static_cast<double>(touched) / chip_.noc_bytes_per_cycle;
}

void CostMeter::kernel_finished(double cycles) {
  longest_kernel_cycles_ = std::max(longest_kernel_cycles_, cycles);
}

double CostMeter::modelled_us() const {
  const double port_cycles =
      static_cast<double>(std::ranges::max(l1_port_bytes_)) / chip_.noc_bytes_per_cycle;
  const double core_time = std::max(longest_kernel_cycles_, port_cycles) / chip_.clock_ghz;
  const double dram_time =
      static_cast<double>(std::ranges::max(dram_bank_bytes_)) / chip_.dram_bank_gb_per_s;
  return std::max(core_time, dram_time) / kPerMicrosecond;
}

double modelled_host_transfer_us(const Chip& chip, int64_t bytes) {
  return chip.dispatch_us + static_cast<double>(bytes) / chip.pcie_gb_per_s / kPerMicrosecond;
}

}  // namespace tilecheck
