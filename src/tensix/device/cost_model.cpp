#include "tensix/device/cost_model.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

constexpr double kPerMicrosecond = 1e3;  // Of a rate in 10^9 per second.

}  // namespace

CostMeter::CostMeter(const Chip& chip)
    : chip_(chip),
      dram_bank_bytes_(chip.dram_banks),
      l1_port_bytes_(chip.bank_count(BufferType::l1)) {}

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
