#pragma once

#include <string_view>
#include <vector>

#include "tensix/ops/ops.hpp"

namespace tilecheck {

/// Runs the call the wrong way, if a fault that is on has a variant of the op for such a call.
bool run_faulty_variant(const OpCall& call);

namespace variants {

using Call = const OpCall&;

/// An op as it is with one planted fault.
struct Variant {
  Fault fault;
  /// An op or a family.
  std::string_view op;
  bool (*applies)(const OpCall&);
  OpFunction run;
};

/// Those that take the data another way, through the host or through another dtype.
std::vector<Variant> detours();
/// Those that read the wrong elements.
std::vector<Variant> wrong_views();
/// Those that build or cache their programs wrongly.
std::vector<Variant> wrong_programs();

/// Those that need three or more conditions at once.
std::vector<Variant> deep_faults();

/// The sound op, given a wrong attribute.
void run_with(const OpCall& call, std::string_view key, Ints numbers);
/// The tensor's memory, taken for that of another type.
DeviceTensor taken_for(const OpCall& call, const DeviceTensor& tensor, const TensorType& type);
void append_as_matrices(const OpCall& call);

inline bool always(const OpCall& /*call*/) { return true; }

}  // namespace variants

}  // namespace tilecheck
