#pragma once

#include <vector>

#include "case/chip.hpp"

namespace tilecheck {

/// Adds up what one program asks of each resource. Resources overlap perfectly, so the busiest one
/// sets the time. docs/cost-model.md says what this leaves out.
class CostMeter {
 public:
  explicit CostMeter(const Chip& chip);

  /// Counts the far end of a transfer, and gives the cycles that it costs the issuing kernel.
  double transfer(BufferType type, int64_t bank, int64_t address, int64_t bytes, bool is_write) {
    // Memory works in whole aligned words, so a narrow transfer wastes the rest of them.
    const int64_t word = chip_.alignment(type);
    const int64_t touched = ((address + bytes + word - 1) & -word) - (address & -word);
    if (type == BufferType::l1) {
      l1_port_bytes_[bank] += touched;
    } else {
      dram_bank_bytes_[bank] += touched;
      (is_write ? dram_bytes_written_ : dram_bytes_read_) += bytes;
    }
    return chip_.transfer_issue_cycles + static_cast<double>(touched) * cycles_per_byte_;
  }
  void kernel_finished(double cycles);

  int64_t dram_bytes_read() const { return dram_bytes_read_; }
  int64_t dram_bytes_written() const { return dram_bytes_written_; }
  /// Without dispatch.
  double modelled_us() const;

 private:
  const Chip& chip_;
  double cycles_per_byte_ = 1 / chip_.noc_bytes_per_cycle;
  std::vector<int64_t> dram_bank_bytes_;
  std::vector<int64_t> l1_port_bytes_;
  int64_t dram_bytes_read_ = 0;
  int64_t dram_bytes_written_ = 0;
  double longest_kernel_cycles_ = 0;
};

double modelled_host_transfer_us(const Chip& chip, int64_t bytes);

}  // namespace tilecheck
