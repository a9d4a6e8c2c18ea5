#include "faults/faults.hpp"

#include <array>

namespace tilecheck {
namespace {

// clang-format off
constexpr auto kFaults = std::to_array<FaultInfo>({
  {Fault::hidden_page_rounding, "hidden-page-rounding", "size-accounting", "tt-metal#7614",
   "The allocator rounds L1 pages to the DRAM alignment, and the tensor does not say so."},
  {Fault::reshard_dram_stride, "reshard-dram-stride", "page-stride", "tt-metal#49590",
   "The width reshard steps through DRAM rows by their L1 pitch."},
  {Fault::scalar_via_host_tensor, "scalar-via-host-tensor", "perf-cliff", "",
   "A scalar operand is made into a tensor on the host and uploaded."},
  {Fault::repeat_interleave_on_host, "repeat-interleave-on-host", "host-fallback", "tt-metal#7020",
   "repeat_interleave on the last two dims silently falls back to the host."},
});
// clang-format on

constexpr auto kNames = [] {
  std::array<std::string_view, kFaults.size()> names;
  for (const FaultInfo& info : kFaults) names.at(static_cast<size_t>(info.fault)) = info.name;
  return names;
}();

}  // namespace

std::span<const FaultInfo> all_faults() { return kFaults; }
Names names_of(Fault /*tag*/) { return kNames; }

}  // namespace tilecheck
