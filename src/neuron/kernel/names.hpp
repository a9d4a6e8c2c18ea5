#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/names.hpp"

/// The enumerations of a loop kernel, with their spellings. docs/loop-kernels.md gives the
/// meanings.
namespace tilecheck::loops {

template <class... Text>
constexpr auto spellings(Text... names) {
  return std::array<std::string_view, sizeof...(Text)>{names...};
}

enum class NeuronCore : uint8_t { v2, v3, v4 };
inline constexpr auto kNeuronCoreNames =
    spellings("neuroncore_v2", "neuroncore_v3", "neuroncore_v4");
constexpr Names names_of(NeuronCore /*tag*/) { return kNeuronCoreNames; }

enum class Dialect : uint8_t { legacy, current };
inline constexpr auto kDialectNames = spellings("legacy", "current");
constexpr Names names_of(Dialect /*tag*/) { return kDialectNames; }

enum class Space : uint8_t { sbuf, psum, hbm };
inline constexpr auto kSpaceNames = spellings("sbuf", "psum", "hbm");
constexpr Names names_of(Space /*tag*/) { return kSpaceNames; }

// clang-format off
/// The floats come first.
enum class Type : uint8_t {
  float32, bfloat16, float16, tfloat32, float8_e4m3, float8_e4m3fn, float8_e5m2,
  int32, int16, int8, uint32, uint16, uint8
};
inline constexpr auto kTypeNames = spellings(
  "float32", "bfloat16", "float16", "tfloat32", "float8_e4m3", "float8_e4m3fn", "float8_e5m2",
  "int32", "int16", "int8", "uint32", "uint16", "uint8");
// clang-format on
constexpr Names names_of(Type /*tag*/) { return kTypeNames; }
constexpr bool is_integer(Type type) { return type >= Type::int32; }
constexpr int64_t size_of(Type type) {
  constexpr std::array<int64_t, kTypeNames.size()> kBytes{4, 2, 2, 4, 1, 1, 1, 4, 2, 1, 4, 2, 1};
  return kBytes.at(static_cast<size_t>(type));
}

enum class LoopKind : uint8_t { sequential, static_range, affine, grid };
inline constexpr auto kLoopKindNames = spellings("sequential", "static", "affine", "grid");
constexpr Names names_of(LoopKind /*tag*/) { return kLoopKindNames; }
constexpr bool promises_independence(LoopKind kind) { return kind >= LoopKind::affine; }

enum class Engine : uint8_t { tensor, vector, scalar, gpsimd, dma };
inline constexpr auto kEngineNames = spellings("tensor", "vector", "scalar", "gpsimd", "dma");
constexpr Names names_of(Engine /*tag*/) { return kEngineNames; }

// clang-format off
/// Those that only move data come first.
enum class Opcode : uint8_t {
  load, store, copy, transpose, gather, scatter, memset, clear, elementwise, reduce, scan, matmul
};
inline constexpr auto kOpcodeNames = spellings(
  "load", "store", "copy", "transpose", "gather", "scatter", "memset", "clear", "elementwise",
  "reduce", "scan", "matmul");
constexpr Names names_of(Opcode /*tag*/) { return kOpcodeNames; }
constexpr bool only_moves(Opcode op) { return op <= Opcode::scatter; }
constexpr bool is_indirect(Opcode op) { return op == Opcode::gather || op == Opcode::scatter; }

/// By the number of arguments. The four that can fold lead those with two.
enum class Function : uint8_t {
  negative, abs, sign, floor, ceil, square, sqrt, rsqrt, reciprocal, exp, log, sin, cos, tanh, erf,
  relu, sigmoid, silu, softplus, gelu, arctan, gelu_tanh,
  add, multiply, maximum, minimum, subtract, divide, power, mod, equal, not_equal, less,
  less_equal, greater, greater_equal, logical_and, logical_or,
  bitwise_and, bitwise_or, bitwise_xor, left_shift, right_shift,
  where
};
inline constexpr auto kFunctionNames = spellings(
  "negative", "abs", "sign", "floor", "ceil", "square", "sqrt", "rsqrt", "reciprocal", "exp", "log",
  "sin", "cos", "tanh", "erf", "relu", "sigmoid", "silu", "softplus", "gelu", "arctan", "gelu_tanh",
  "add", "multiply", "maximum", "minimum", "subtract", "divide", "power", "mod", "equal",
  "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or",
  "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift",
  "where");
constexpr Names names_of(Function /*tag*/) { return kFunctionNames; }

enum class TransformKind : uint8_t {
  split, unroll, interchange, fuse, reverse, permute, pipeline, multi_buffer, hoist, sink
};
inline constexpr auto kTransformNames = spellings(
  "split", "unroll", "interchange", "fuse", "reverse", "permute", "pipeline", "multi_buffer",
  "hoist", "sink");
// clang-format on
constexpr Names names_of(TransformKind /*tag*/) { return kTransformNames; }
constexpr bool acts_on_buffer(TransformKind kind) { return kind >= TransformKind::multi_buffer; }

constexpr size_t arity_of(Function function) {
  if (function == Function::where) return 3;
  return function < Function::add ? 1 : 2;
}
constexpr bool can_fold(Function function) {
  return function >= Function::add && function <= Function::minimum;
}

}  // namespace tilecheck::loops
