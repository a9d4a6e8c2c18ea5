#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "backend/capabilities.hpp"
#include "case/declaration.hpp"
#include "neuron/kernel/names.hpp"

namespace tilecheck {

/// The default of --max-elements on the simulator, and on any other backend.
inline constexpr int64_t kSimulatedElements = 1 << 14;
inline constexpr int64_t kExternalElements = 1 << 21;

/// What generated cases may use.
struct Scope {
  /// Empty means all.
  std::vector<Op> ops{};
  DTypeSet dtypes = kAllDTypes;
  std::optional<Arch> arch{};
  /// Ops after the inputs.
  int64_t max_steps = 4;
  /// Per input.
  int64_t max_elements = kSimulatedElements;
  int64_t min_elements = 0;
  /// The last two extents of each input are multiples of 32.
  bool tile_aligned = false;
  /// What the backend takes, less the layouts and memories that the user has left out.
  Capabilities backend{};
  /// Given in place of `arch`, it leaves only loop kernels.
  std::optional<loops::NeuronCore> neuron_core{};

  bool allows(Op op) const {
    return (ops.empty() || std::ranges::count(ops, op) > 0) && backend.takes(op);
  }
  /// The device ops that can be drawn, are allowed and take one of the dtypes.
  std::vector<Op> usable_ops() const {
    std::vector<Op> usable = device_ops();
    std::erase_if(usable, [&](Op op) {
      return !allows(op) || is_recorded(op) || (signature_of(op).dtypes & dtypes).empty();
    });
    return usable;
  }
  std::vector<Op> usable_built_in_ops() const {
    std::vector<Op> usable = usable_ops();
    std::erase_if(usable, [](Op op) { return signature_of(op).declaration != nullptr; });
    return usable;
  }

  /// Whether any layout, memory or size is left out.
  bool is_filtered() const {
    return min_elements > 0 || tile_aligned || backend.layouts.listed ||
           backend.buffer_types.listed || backend.memory_layouts.listed;
  }
};

}  // namespace tilecheck
