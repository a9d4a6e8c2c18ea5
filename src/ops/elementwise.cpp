#include "ops/block_program.hpp"
#include "ops/lane_math.hpp"
#include "ops/ops.hpp"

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

  double operator()(const Pass& pass) const {
    double work = before ? apply_unary(*before, dtype, pass.in[0], pass.out) : 0;
    const ConstLanes a = before ? pass.out : pass.in[0];
    work += pass.scalars.empty() ? apply_binary(op, dtype, a, pass.in[1], pass.out)
                                 : apply_scalar(op, dtype, a, pass.scalars, pass.out);
    for (const Op activation : after) work += apply_unary(activation, dtype, pass.out, pass.out);
    return work;
  }
};

void launch_binary(const OpCall& call, const RuntimeArgs& scalar) {
  launch_blocks(call, name_of(call.step.op), scalar, [&] {
    return BlockProgram{broadcast_operands(call),
                        BinaryCompute{call.step.op, call.input_dtype(),
                                      call.step.input_a_activation, call.step.activations}};
  });
}

/// The planted fault: a tile is built on the host, uploaded and repeated to the operand's shape.
void multiply_by_host_tensor(const OpCall& call, Scalar scalar) {
  const DeviceTensor tile = call.device.allocate("scalar", {{}, DType::float32, Layout::tile});
  call.device.write(tile,
                    [scalar] { return HostTensor{{}, DType::float32, {as_word(scalar.real)}}; });
  const DeviceTensor repeated =
      call.device.allocate("repeated scalar", {call.output_shape(), DType::float32, Layout::tile});
  launch_movement(call.with({tile}, repeated),
                  [&] { return broadcast_to(plain_view(0, {}), call.output_shape()); });
  launch_binary(call.with({call.inputs[0], repeated}, call.output), {});
  call.device.release_temporary(tile);
  call.device.release_temporary(repeated);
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
    return multiply_by_host_tensor(call, *scalar);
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
