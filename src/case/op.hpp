#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/names.hpp"

namespace tilecheck {

// clang-format off
/// The number of a row of the registry. These are the ops that code mentions; any other row is
/// numbered after them as it is added.
enum class Op : uint16_t {  // NOLINT(performance-enum-size): there may be hundreds
  input, reshard, to_memory_config, interleaved_to_sharded, sharded_to_interleaved, to_layout,
  typecast, reshape, permute, transpose, concat, slice, pad, repeat, repeat_interleave,
  convert_to_hwc, upsample, repeat_interleave_multiply, add, subtract, multiply, divide, maximum,
  minimum, where, relu, neg, abs, exp, log, sqrt, reciprocal, sigmoid, silu, gelu, tanh, softplus,
  sum, mean, max, softmax, layer_norm, group_norm, matmul, write, read, deallocate, record_event,
  wait_for_event, begin_trace, end_trace, execute_trace,
  eq, ne, lt, le, gt, ge,
};
// clang-format on
Names names_of(Op tag);

/// Ops of one family have the same operands and attributes, and share most of their code.
std::string_view family_of(Op op);
/// Whether the op runs a program on the device.
bool is_device_op(Op op);
const std::vector<Op>& device_ops();
/// The device ops that are our own.
std::span<const Op> built_in_ops();
inline bool is_upload(Op op) { return op == Op::input || op == Op::write; }

/// A number as the case wrote it: an integer is exact, and anything else counts as a float32.
struct Scalar {
  bool is_integer = true;
  int64_t integer = 0;
  float real = 0;

  static Scalar of_integer(int64_t value) { return {true, value, static_cast<float>(value)}; }
  static Scalar of_real(float value) { return {false, 0, value}; }

  /// For an integer tensor, where validation has let through only whole numbers.
  int64_t whole() const { return is_integer ? integer : static_cast<int64_t>(real); }
  bool operator==(const Scalar& other) const {
    return is_integer == other.is_integer && integer == other.integer &&
           std::bit_cast<uint32_t>(real) == std::bit_cast<uint32_t>(other.real);
  }
};

}  // namespace tilecheck
