#include "case/op_rules.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "case/limits.hpp"
#include "case/rule.hpp"
#include "case/type_rules.hpp"

namespace tilecheck {
namespace {

void check_dtype(const char* key, DType dtype, DTypeSet allowed, std::string_view taker) {
  if (allowed.has(dtype)) return;
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kDTypeNames.size(); ++i) {
    if (allowed.has(static_cast<DType>(i))) names.push_back(kDTypeNames[i]);
  }
  reject(key, "{} takes {} here, not {}", taker, fmt::join(names, ", "), name_of(dtype));
}

void check_scalar(const char* key, Scalar scalar, DType dtype) {
  if (is_float(dtype) || scalar.is_integer) return;
  if (scalar.real != std::trunc(scalar.real) || std::abs(scalar.real) > 0x1p24F) {
    reject(key, "a tensor of {} needs an integer, not {}", name_of(dtype), scalar.real);
  }
}

void check_activation(const char* key, Op op, DType dtype) {
  if (family_of(op) != Family::unary) reject(key, "{} is not a unary op", name_of(op));
  check_dtype(key, dtype, signature_of(op).dtypes, name_of(op));
}

void check_arity(const Step& step, InputTypes inputs) {
  const Family family = family_of(step.op);
  if (family == Family::binary && (inputs.size() == 2) == step.scalar.has_value()) {
    reject("in", "{} takes two inputs, or one input and \"scalar\"", name_of(step.op));
  }
  if ((family == Family::layer_norm || family == Family::group_norm) && inputs.size() == 2) {
    reject("in", "{} takes [x] or [x, weight, bias]", name_of(step.op));
  }
}

DType result_dtype(const Step& step, InputTypes inputs, const TensorType* target) {
  const OpSignature& signature = signature_of(step.op);
  // A condition only chooses, so the values that `where` returns begin at its second input.
  const InputTypes operands = inputs.subspan(step.op == Op::where ? 1 : 0);
  const DType first = operands[0]->dtype;
  check_dtype("in", first, signature.dtypes, signature.name);
  const DTypeSet partners = is_float(first) && step.op != Op::concat ? kFloats : DTypeSet{first};
  for (const TensorType* operand : operands)
    check_dtype("in", operand->dtype, partners, signature.name);

  if (step.mode == UpsampleMode::bilinear) check_dtype("in", first, kFloats, "bilinear upsample");
  if (step.scalar) check_scalar("scalar", *step.scalar, first);
  check_scalar("value", step.value, first);
  if (step.input_a_activation)
    check_activation("input_a_activation", *step.input_a_activation, first);
  if (std::ssize(step.activations) > limits::kActivations) {
    reject("activations", "more than the limit of {}", limits::kActivations);
  }
  for (const Op op : step.activations) check_activation("activations", op, first);

  if (!signature.takes(Attribute::dtype)) return first;
  const DType result = step.dtype.value_or(target != nullptr ? target->dtype : first);
  if (step.op != Op::typecast) {
    check_dtype("dtype", result, is_float(first) ? kFloats : kIntegers, signature.name);
  }
  return result;
}

MemoryConfig result_memory(const Step& step, const TensorType& first, const TensorType& result) {
  if (step.memory) return *step.memory;
  if (family_of(step.op) == Family::placement && step.op != Op::sharded_to_interleaved) {
    reject("memory", "{} needs \"memory\" or \"into\"", name_of(step.op));
  }
  const bool alike = result.shape == first.shape && result.layout == first.layout &&
                     result.tile == first.tile && step.op != Op::sharded_to_interleaved;
  return alike ? first.memory : MemoryConfig{.buffer_type = first.memory.buffer_type};
}

void check_direction(Op op, const MemoryConfig& from, const MemoryConfig& to) {
  if (family_of(op) != Family::placement || op == Op::to_memory_config) return;
  const auto word = [](bool sharded) { return sharded ? "sharded" : "interleaved"; };
  const bool from_sharded = op != Op::interleaved_to_sharded;
  const bool to_sharded = op != Op::sharded_to_interleaved;
  if (from.sharded() != from_sharded || to.sharded() != to_sharded) {
    reject("memory", "{} goes from {} to {}, not from {} to {}; to_memory_config takes any pair",
           name_of(op), word(from_sharded), word(to_sharded), word(from.sharded()),
           word(to.sharded()));
  }
}

}  // namespace

TensorType result_type(const Step& step, InputTypes inputs, const TensorType* target,
                       const Chip& chip) {
  static const TensorType defaults;
  const TensorType& first = inputs.empty() ? defaults : *inputs[0];
  check_arity(step, inputs);
  TensorType result{.shape = result_shape(step, inputs)};
  result.dtype =
      inputs.empty() ? step.dtype.value_or(first.dtype) : result_dtype(step, inputs, target);
  result.layout = step.layout.value_or(first.layout);
  if (result.tiled()) {
    result.tile = step.tile.value_or(first.tile);
  } else if (step.tile && *step.tile != kDefaultTile) {
    reject("tile", "a tile shape needs \"layout\": \"tile\"");
  }
  result.memory =
      target != nullptr && !step.memory ? target->memory : result_memory(step, first, result);
  check_direction(step.op, first.memory, result.memory);
  check_type(result, chip);
  if (target != nullptr && *target != result) {
    reject("into", "the result is {}, but {} is {}", to_text(result), in_quotes(step.out),
           to_text(*target));
  }
  return result;
}

}  // namespace tilecheck
