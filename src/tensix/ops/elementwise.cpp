#include "tensix/ops/lane_math.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck::ops {
namespace {

std::vector<Operand> broadcast_operands(const OpCall& call) {
  std::vector<Operand> operands(call.inputs.size());
  for (size_t input = 0; input < operands.size(); ++input)
    operands[input].views.push_back(
        broadcast_to(plain_view(input, call.input_shape(input)), call.output_shape()));
  return operands;
}

struct BinaryCompute {
  Op op;
  DType dtype;
  /// At most one activation, and any number.
  Ints before;
  Ints after;

  double operator()(const Pass& pass) const {
    double work =
        before.empty() ? 0 : apply_unary(static_cast<Op>(before[0]), dtype, pass.in[0], pass.out);
    const ConstLanes a = before.empty() ? pass.in[0] : pass.out;
    work += pass.scalars.empty() ? apply_binary(op, dtype, a, pass.in[1], pass.out)
                                 : apply_scalar(op, dtype, a, pass.scalars, pass.out);
    for (const int64_t activation : after)
      work += apply_unary(static_cast<Op>(activation), dtype, pass.out, pass.out);
    return work;
  }
};

/// A value that is no operand is one of the two scalars.
struct WhereCompute {
  bool has_float_condition;
  bool has_true_operand;
  bool has_false_operand;

  double operator()(const Pass& pass) const {
    // -0.0 is false too.
    const uint32_t significant = has_float_condition ? 0x7fffffff : 0xffffffff;
    const ConstLanes otherwise = pass.in[has_true_operand ? 2 : 1];
    for (size_t i = 0; i < pass.out.size(); ++i) {
      if ((pass.in[0][i] & significant) != 0) {
        pass.out[i] = has_true_operand ? pass.in[1][i] : pass.scalars[0];
      } else {
        pass.out[i] = has_false_operand ? otherwise[i] : pass.scalars[1];
      }
    }
    return static_cast<double>(pass.out.size());
  }
};

void elementwise(const OpCall& call) {
  launch_blocks(call, name_of(call.step.op), elementwise_scalars(call),
                [&] { return elementwise_program(call); });
}

void typecast(const OpCall& call) {
  launch_blocks(call, "typecast", {}, [&] { return typecast_program(call); });
}

void repeat_interleave_multiply(const OpCall& call) {
  launch_blocks(call, "repeat_interleave_multiply", {}, [&] {
    const size_t back = call.input_shape().size() - call.axis();
    const int64_t repeats = call.step.integer("repeats");
    View factor = plain_view(1, call.input_shape(1));
    if (back <= call.input_shape(1).size() &&
        extent_from_end(call.input_shape(1), back) == repeats) {
      Axis& tiled = factor.axes[factor.axes.size() - back];
      tiled.period = repeats;
      tiled.extent = extent_from_end(call.output_shape(), back);
    }
    return BlockProgram{.operands = {{{broadcast_to(interleaved_view(call), call.output_shape())}},
                                     {{broadcast_to(factor, call.output_shape())}}},
                        .compute = BinaryCompute{Op::multiply, call.input_dtype()}};
  });
}

}  // namespace

BlockProgram elementwise_program(const OpCall& call) {
  const Step& step = call.step;
  const DType dtype = call.input_dtype();
  BlockProgram program{broadcast_operands(call)};
  if (step.op == Op::where) {
    program.compute =
        WhereCompute{is_float(dtype), !step.gives("true_value"), !step.gives("false_value")};
  } else if (family_of(step.op) == "unary") {
    program.compute = [op = step.op, dtype](const Pass& pass) {
      return apply_unary(op, dtype, pass.in[0], pass.out);
    };
  } else {
    program.compute =
        BinaryCompute{step.op, dtype, step.list("input_a_activation"), step.list("activations")};
  }
  return program;
}

RuntimeArgs elementwise_scalars(const OpCall& call) {
  if (const auto scalar = call.step.scalar("scalar"))
    return scalar_args(*scalar, call.input_dtype());
  if (call.step.op != Op::where) return {};
  const auto lane = [&](const char* key) {
    return scalar_lane(call.step.scalar(key).value_or(Scalar{}), call.output->spec->dtype());
  };
  return {lane("true_value"), lane("false_value")};
}

BlockProgram typecast_program(const OpCall& call) {
  return {broadcast_operands(call),
          [from = call.input_dtype(), to = call.output->spec->dtype()](const Pass& pass) {
            return convert(from, to, pass.in[0], pass.out);
          }};
}

Functions elementwise_functions() {
  return {{"unary", elementwise},      {"binary", elementwise},
          {"comparison", elementwise}, {"where", elementwise},
          {"typecast", typecast},      {"repeat_interleave_multiply", repeat_interleave_multiply}};
}

}  // namespace tilecheck::ops
