#include "case/op.hpp"

#include <algorithm>
#include <array>

#include "case/limits.hpp"
#include "core/error.hpp"

namespace tilecheck {
namespace {

using A = Attribute;
using F = Family;

OpSignature unary(Op op, std::string_view name, DTypeSet dtypes = kFloats) {
  return {op, name, F::unary, 1, 1, dtypes, {}, {A::memory}};
}

OpSignature binary(Op op, std::string_view name, DTypeSet dtypes = kAllDTypes) {
  return {op,        name,
          F::binary, 1,
          2,         dtypes,
          {},        {A::scalar, A::dtype, A::input_a_activation, A::activations, A::memory}};
}

std::vector<OpSignature> make_signatures() {
  constexpr DTypeSet kAll = kAllDTypes;
  // clang-format off
  return {
    {Op::input, "input", F::input, 0, 0, kAll, {A::shape}, {A::dtype, A::layout, A::tile, A::memory, A::data}},
    {Op::reshard, "reshard", F::placement, 1, 1, kAll, {}, {A::memory}},
    {Op::to_memory_config, "to_memory_config", F::placement, 1, 1, kAll, {}, {A::memory}},
    {Op::interleaved_to_sharded, "interleaved_to_sharded", F::placement, 1, 1, kAll, {}, {A::memory}},
    {Op::sharded_to_interleaved, "sharded_to_interleaved", F::placement, 1, 1, kAll, {}, {A::memory}},
    {Op::to_layout, "to_layout", F::to_layout, 1, 1, kAll, {A::layout}, {A::tile, A::memory}},
    {Op::typecast, "typecast", F::typecast, 1, 1, kAll, {A::dtype}, {A::memory}},
    {Op::reshape, "reshape", F::reshape, 1, 1, kAll, {A::shape}, {A::memory}},
    {Op::permute, "permute", F::permute, 1, 1, kAll, {A::dims}, {A::memory}},
    {Op::transpose, "transpose", F::transpose, 1, 1, kAll, {A::dim0, A::dim1}, {A::memory}},
    {Op::concat, "concat", F::concat, 1, limits::kInputsPerStep, kAll, {A::dim}, {A::memory}},
    {Op::slice, "slice", F::slice, 1, 1, kAll, {A::begins, A::ends}, {A::step, A::memory}},
    {Op::pad, "pad", F::pad, 1, 1, kAll, {A::padding}, {A::value, A::memory}},
    {Op::repeat, "repeat", F::repeat, 1, 1, kAll, {A::repeat_counts}, {A::memory}},
    {Op::repeat_interleave, "repeat_interleave", F::repeat_interleave, 1, 1, kAll, {A::repeats, A::dim}, {A::memory}},
    {Op::convert_to_hwc, "convert_to_hwc", F::convert_to_hwc, 1, 1, kAll, {}, {A::memory}},
    {Op::upsample, "upsample", F::upsample, 1, 1, kAll, {A::scale}, {A::mode, A::memory}},
    {Op::repeat_interleave_multiply, "repeat_interleave_multiply", F::repeat_interleave_multiply, 2, 2, kAll, {A::repeats, A::dim}, {A::memory}},
    binary(Op::add, "add"),
    binary(Op::subtract, "subtract"),
    binary(Op::multiply, "multiply"),
    binary(Op::divide, "divide", kFloats),
    binary(Op::maximum, "maximum"),
    binary(Op::minimum, "minimum"),
    {Op::where, "where", F::where, 3, 3, kAll, {}, {A::dtype, A::memory}},
    unary(Op::relu, "relu", kAll),
    unary(Op::neg, "neg", kAll),
    unary(Op::abs, "abs", kAll),
    unary(Op::exp, "exp"),
    unary(Op::log, "log"),
    unary(Op::sqrt, "sqrt"),
    unary(Op::reciprocal, "reciprocal"),
    unary(Op::sigmoid, "sigmoid"),
    unary(Op::silu, "silu"),
    unary(Op::gelu, "gelu"),
    unary(Op::tanh, "tanh"),
    unary(Op::softplus, "softplus"),
    {Op::sum, "sum", F::reduction, 1, 1, kAll, {A::dim}, {A::keepdim, A::memory}},
    {Op::mean, "mean", F::reduction, 1, 1, kFloats, {A::dim}, {A::keepdim, A::memory}},
    {Op::max, "max", F::reduction, 1, 1, kAll, {A::dim}, {A::keepdim, A::memory}},
    {Op::softmax, "softmax", F::softmax, 1, 1, kFloats, {A::dim}, {A::memory}},
    {Op::layer_norm, "layer_norm", F::layer_norm, 1, 3, kFloats, {}, {A::epsilon, A::memory}},
    {Op::group_norm, "group_norm", F::group_norm, 1, 3, kFloats, {A::num_groups}, {A::epsilon, A::memory}},
    {Op::matmul, "matmul", F::matmul, 2, 2, kFloats, {}, {A::memory}},
    {Op::write, "write", F::command, 0, 0, kAll, {}, {A::data}},
    {Op::read, "read", F::command, 1, 1, kAll, {}, {}},
    {Op::deallocate, "deallocate", F::command, 1, limits::kInputsPerStep, kAll, {}, {}},
    {Op::record_event, "record_event", F::command, 0, 0, kAll, {A::event}, {}},
    {Op::wait_for_event, "wait_for_event", F::command, 0, 0, kAll, {A::event}, {}},
    {Op::begin_trace, "begin_trace", F::command, 0, 0, kAll, {A::trace}, {}},
    {Op::end_trace, "end_trace", F::command, 0, 0, kAll, {A::trace}, {}},
    {Op::execute_trace, "execute_trace", F::command, 0, 0, kAll, {A::trace}, {}},
  };
  // clang-format on
}

}  // namespace

bool OpSignature::takes(Attribute attribute) const {
  return std::ranges::count(required, attribute) + std::ranges::count(optional, attribute) > 0;
}

const OpSignature& signature_of(Op op) {
  static const std::vector<OpSignature> signatures = make_signatures();
  const OpSignature& signature = signatures.at(static_cast<size_t>(op));
  invariant(signature.op == op, "signatures are listed in the order of Op");
  return signature;
}

Names names_of(Op /*tag*/) {
  static const auto names = [] {
    std::array<std::string_view, kOpCount> all;
    for (size_t i = 0; i < kOpCount; ++i) all[i] = signature_of(static_cast<Op>(i)).name;
    return all;
  }();
  return names;
}

Names names_of(Attribute /*tag*/) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"shape",       "dtype",   "layout",  "tile",       "memory", "data",   "dims",
       "dim",         "dim0",    "dim1",    "begins",     "ends",   "step",   "padding",
       "value",       "repeats", "repeats", "scale",      "mode",   "scalar", "input_a_activation",
       "activations", "keepdim", "epsilon", "num_groups", "event",  "trace"});
  return kNames;
}

const std::vector<Op>& device_ops() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all;
    for (size_t i = 0; i < kOpCount; ++i) {
      if (is_device_op(static_cast<Op>(i))) all.push_back(static_cast<Op>(i));
    }
    return all;
  }();
  return ops;
}

bool works_in_place(Op op) {
  switch (family_of(op)) {
    case F::unary:
    case F::binary:
    case F::where:
    case F::softmax:
    case F::layer_norm:
    case F::group_norm: return true;
    default: return false;
  }
}

}  // namespace tilecheck
