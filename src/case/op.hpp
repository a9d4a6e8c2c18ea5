#pragma once

#include <cstdint>
#include <vector>

#include "core/dtype.hpp"

namespace tilecheck {

enum class Op : uint8_t {
  input,
  reshard,
  to_memory_config,
  interleaved_to_sharded,
  sharded_to_interleaved,
  to_layout,
  typecast,
  reshape,
  permute,
  transpose,
  concat,
  slice,
  pad,
  repeat,
  repeat_interleave,
  convert_to_hwc,
  upsample,
  repeat_interleave_multiply,
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  where,
  relu,
  neg,
  abs,
  exp,
  log,
  sqrt,
  reciprocal,
  sigmoid,
  silu,
  gelu,
  tanh,
  softplus,
  sum,
  mean,
  max,
  softmax,
  layer_norm,
  group_norm,
  matmul,
  write,
  read,
  deallocate,
  record_event,
  wait_for_event,
  begin_trace,
  end_trace,
  execute_trace,
};
inline constexpr size_t kOpCount = static_cast<size_t>(Op::execute_trace) + 1;
Names names_of(Op tag);

/// Ops of one family share a shape rule, a device file, a reference function and a generator.
enum class Family : uint8_t {
  input,
  placement,
  to_layout,
  typecast,
  reshape,
  permute,
  transpose,
  concat,
  slice,
  pad,
  repeat,
  repeat_interleave,
  convert_to_hwc,
  upsample,
  repeat_interleave_multiply,
  binary,
  where,
  unary,
  reduction,
  softmax,
  layer_norm,
  group_norm,
  matmul,
  /// Transfers, lifetimes, events and traces: no program runs.
  command,
};

/// A field of Step. Two of them share the key "repeats".
enum class Attribute : uint8_t {
  shape,
  dtype,
  layout,
  tile,
  memory,
  data,
  dims,
  dim,
  dim0,
  dim1,
  begins,
  ends,
  step,
  padding,
  value,
  repeat_counts,
  repeats,
  scale,
  mode,
  scalar,
  input_a_activation,
  activations,
  keepdim,
  epsilon,
  num_groups,
  event,
  trace,
};
Names names_of(Attribute tag);

struct OpSignature {
  Op op;
  std::string_view name;
  Family family;
  int64_t min_inputs;
  int64_t max_inputs;
  /// Of the first input.
  DTypeSet dtypes;
  std::vector<Attribute> required;
  std::vector<Attribute> optional;

  bool takes(Attribute attribute) const;
};

const OpSignature& signature_of(Op op);
inline Family family_of(Op op) { return signature_of(op).family; }

/// Whether the op runs a program on the device.
inline bool is_device_op(Op op) { return op != Op::input && family_of(op) != Family::command; }
const std::vector<Op>& device_ops();

inline bool is_upload(Op op) { return op == Op::input || op == Op::write; }

/// Whether a step of this op has "out" or "into".
inline bool has_result(Op op) {
  return family_of(op) != Family::command || op == Op::write || op == Op::read;
}

/// Whether "into" may name one of the step's inputs.
bool works_in_place(Op op);

}  // namespace tilecheck
