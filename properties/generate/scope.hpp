#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "case/capabilities.hpp"
#include "case/kernel_names.hpp"

namespace tilecheck {

/// What generated cases may use.
struct Scope {
  /// Empty means all.
  std::vector<Op> ops{};
  DTypeSet dtypes = kAllDTypes;
  std::optional<Arch> arch{};
  /// Ops after the inputs.
  int64_t max_steps = 4;
  /// Per input.
  int64_t max_elements = 16384;
  Capabilities backend{};
  /// Given in place of `arch`, it leaves only loop kernels.
  std::optional<loops::NeuronCore> neuron_core{};

  bool allows(Op op) const {
    return (ops.empty() || std::ranges::count(ops, op) > 0) && backend.takes(op);
  }
  /// The device ops that are allowed and take one of the dtypes.
  std::vector<Op> usable_ops() const {
    std::vector<Op> usable = device_ops();
    std::erase_if(usable,
                  [&](Op op) { return !allows(op) || (signature_of(op).dtypes & dtypes).empty(); });
    return usable;
  }
};

}  // namespace tilecheck
