#pragma once

#include <bitset>
#include <cstdint>
#include <span>

#include "core/names.hpp"

namespace tilecheck {

/// Planted mistakes that test the harness. Each is switched at the one place where it would be
/// made.
enum class Fault : uint8_t {
  hidden_page_rounding,
  reshard_dram_stride,
  scalar_via_host_tensor,
  repeat_interleave_on_host,
};
Names names_of(Fault tag);

struct FaultInfo {
  Fault fault;
  std::string_view name;
  std::string_view fault_class;
  /// The public report that it is modelled on.
  std::string_view report;
  std::string_view summary;
};

std::span<const FaultInfo> all_faults();

class Faults {
 public:
  Faults() = default;
  explicit Faults(Fault fault) { add(fault); }

  void add(Fault fault) { on_.set(static_cast<size_t>(fault)); }
  bool has(Fault fault) const { return on_[static_cast<size_t>(fault)]; }

 private:
  std::bitset<128> on_;
};

}  // namespace tilecheck
