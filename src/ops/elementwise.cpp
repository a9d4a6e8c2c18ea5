#include "ops/block_program.hpp"
#include "ops/lane_math.hpp"
#include "ops/ops.hpp"
#include "ops/wrong_paths.hpp"

namespace tilecheck::ops {
namespace {

std::vector<Operand> broadcast_operands(const OpCall& call) {
  std::vector<Operand> operands(call.inputs.size());
  for (size_t input = 0; input < operands.size(); ++input) {
    operands[input].views.push_back(
        broadcast_to(plain_view(input, call.input_shape(input)), call.output_shape()));
  }
  return operands;
}

struct BinaryCompute {
  Op op;
  DType dtype;
  std::optional<Op> before;
  std::vector<Op> after;
  bool narrows;

  double operator()(const Pass& pass) const {
    const ConstLanes loaded =
        narrows ? round_through(DType::bfloat16, dtype, pass.in[0], pass.out) : pass.in[0];
    double work = before ? apply_unary(*before, dtype, loaded, pass.out) : 0;
    const ConstLanes a = before ? pass.out : loaded;
    work += pass.scalars.empty() ? apply_binary(op, dtype, a, pass.in[1], pass.out)
                                 : apply_scalar(op, dtype, a, pass.scalars, pass.out);
    for (const Op activation : after) work += apply_unary(activation, dtype, pass.out, pass.out);
    return work;
  }
};

void launch_binary(const OpCall& call, const RuntimeArgs& scalar) {
  launch_blocks(call, name_of(call.step.op), scalar, [&] {
    std::vector<Operand> operands = broadcast_operands(call);
    if (scalar.empty() && call.inputs[0] == call.inputs[1] &&
        call.has(Fault::repeated_operand_cached))
      operands[1] = operands[0];
    const bool narrows =
        call.has(Fault::one_element_operand_bfloat16) && call.input_dtype() == DType::float32 &&
        element_count(call.input_shape()) == 1 && element_count(call.output_shape()) > 1;
    return BlockProgram{std::move(operands), BinaryCompute{call.step.op, call.input_dtype(),
                                                           call.step.input_a_activation,
                                                           call.step.activations, narrows}};
  });
}

}  // namespace

void typecast(const OpCall& call) {
  launch_blocks(call, "typecast", {}, [&] {
    return BlockProgram{broadcast_operands(call),
                        [from = call.input_dtype(), to = call.output->spec->dtype()](
                            const Pass& pass) { return convert(from, to, pass.in[0], pass.out); }};
  });
}

void unary(const OpCall& call) {
  launch_blocks(call, name_of(call.step.op), {}, [&] {
    return BlockProgram{broadcast_operands(call),
                        [op = call.step.op, dtype = call.input_dtype()](const Pass& pass) {
                          return apply_unary(op, dtype, pass.in[0], pass.out);
                        }};
  });
}

void binary(const OpCall& call) {
  const std::optional<Scalar>& scalar = call.step.scalar;
  if (scalar && is_float(call.input_dtype()) && call.has(Fault::scalar_via_host_tensor)) {
    return with_scalar_from_host(call, scalar->real,
                                 [](const OpCall& inner) { launch_binary(inner, {}); });
  }
  launch_binary(call, scalar ? scalar_args(*scalar, call.input_dtype()) : RuntimeArgs{});
}

void where(const OpCall& call) {
  launch_blocks(call, "where", {}, [&] {
    // -0.0 is false too.
    const uint32_t significant = is_float(call.input_dtype()) ? 0x7fffffff : 0xffffffff;
    return BlockProgram{broadcast_operands(call), [significant](const Pass& pass) {
                          for (size_t i = 0; i < pass.out.size(); ++i) {
                            pass.out[i] =
                                (pass.in[0][i] & significant) != 0 ? pass.in[1][i] : pass.in[2][i];
                          }
                          return static_cast<double>(pass.out.size());
                        }};
  });
}

}  // namespace tilecheck::ops
