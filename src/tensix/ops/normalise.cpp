#include "tensix/ops/ops.hpp"
#include "tensix/ops/sweep.hpp"

namespace tilecheck::ops {
namespace {

constexpr int64_t kStatistics = 2;

/// The first input, then its two statistics from the second.
std::vector<Operand> operands_with_statistics(const Shape& shape, View sets) {
  sets.input = 1;
  for (Axis& axis : sets.axes) axis.stride *= kStatistics;
  View second = sets;
  second.offset = 1;
  return {{{plain_view(0, shape)}}, {{sets}}, {{second}}};
}

/// Every line along `axis` is a set.
View lines_along(const Shape& shape, size_t axis) {
  Shape sets = shape;
  if (!sets.empty()) sets[axis] = 1;
  return broadcast_to(plain_view(0, sets), shape);
}

int64_t length_along(const Shape& shape, size_t axis) { return shape.empty() ? 1 : shape[axis]; }

void softmax_statistics(const Stretch& stretch) {
  if (stretch.sweep == 0) return keep_largest(stretch, stretch.state[0]);
  add_up(stretch, stretch.state[1],
         [largest = as_float(stretch.state[0])](float x) { return std::exp(x - largest); });
}

double apply_softmax(const Pass& pass) {
  for (size_t i = 0; i < pass.out.size(); ++i) {
    pass.out[i] = as_word(std::exp(as_float(pass.in[0][i]) - as_float(pass.in[1][i])) /
                          as_float(pass.in[2][i]));
  }
  return 16.0 * static_cast<double>(pass.out.size());
}

/// Without `centres` the mean counts as 0, and one sweep does.
void norm_statistics(const Stretch& stretch, int64_t length, bool centres) {
  if (centres && stretch.sweep == 0) return keep_mean(stretch, stretch.state[0], length);
  if (!centres) stretch.state[0] = 0;
  add_up(stretch, stretch.state[1],
         [mean = double{as_float(stretch.state[0])}](float x) { return (x - mean) * (x - mean); });
  if (!stretch.last) return;
  const float variance = as_float(stretch.state[1]) / static_cast<float>(length);
  stretch.state[1] = as_word(1 / std::sqrt(variance + as_float(stretch.scalars[0])));
}

double normalise(const Pass& pass) {
  for (size_t i = 0; i < pass.out.size(); ++i) {
    float normal = (as_float(pass.in[0][i]) - as_float(pass.in[1][i])) * as_float(pass.in[2][i]);
    if (!pass.in[3].empty()) normal *= as_float(pass.in[3][i]);
    pass.out[i] = as_word(pass.in[4].empty() ? normal : normal + as_float(pass.in[4][i]));
  }
  return 4.0 * static_cast<double>(pass.out.size());
}

void softmax(const OpCall& call) {
  const Shape& shape = call.output_shape();
  const size_t axis = call.axis();
  const DeviceTensor statistics =
      allocate_statistics(call, element_count(shape) / length_along(shape, axis));
  const OpCall gather = call.with({call.inputs[0]}, statistics);
  launch_blocks(gather, "softmax statistics", {}, [&] {
    return sweep_along(gather, {1U << axis, 2, kStatistics, softmax_statistics});
  });
  launch_blocks(call.with({call.inputs[0], statistics}, call.output), "softmax", {}, [&] {
    return BlockProgram{operands_with_statistics(shape, lines_along(shape, axis)), apply_softmax};
  });
  call.device.release_temporary(statistics);
}

template <bool kCentres>
void norm_of_rows(const OpCall& call) {
  const Shape& shape = call.output_shape();
  const size_t axis = shape.size() - 1;
  const DeviceTensor statistics = allocate_statistics(call, element_count(shape) / shape[axis]);
  const OpCall gather = call.with({call.inputs[0]}, statistics);
  const bool padded =
      kCentres && call.input_spec().type().tiled() && call.has(Fault::layer_norm_padded_count);
  const int64_t length = padded ? call.input_spec().sizes().padded_shape.back() : shape[axis];
  launch_blocks(
      gather, "norm statistics", {as_word(static_cast<float>(call.step.real("epsilon")))}, [&] {
        return sweep_along(
            gather, {1U << axis, kCentres ? 2 : 1, kStatistics, [length](const Stretch& stretch) {
                       norm_statistics(stretch, length, kCentres);
                     }});
      });
  apply_norm(call, statistics, [&] { return lines_along(shape, axis); });
}

}  // namespace

DeviceTensor allocate_statistics(const OpCall& call, int64_t sets) {
  return call.device.allocate("statistics of " + call.inputs[0]->name,
                              {{sets, kStatistics}, DType::float32});
}

void apply_norm(const OpCall& call, const DeviceTensor& statistics,
                const std::function<View()>& set_of) {
  if (call.has(Fault::inner_op_on_default_queue)) call.device.use_queue(0);
  OpCall apply = call;
  apply.inputs.insert(apply.inputs.begin() + 1, statistics);
  launch_blocks(apply, "normalise", {}, [&] {
    const Shape& shape = call.output_shape();
    BlockProgram program{operands_with_statistics(shape, set_of()), normalise};
    for (size_t input = 2; input < apply.inputs.size(); ++input) {
      program.operands.push_back({{broadcast_to(plain_view(input, {shape.back()}), shape)}});
    }
    return program;
  });
  call.device.release_temporary(statistics);
}

Functions normalising_functions() {
  return {
      {"softmax", softmax}, {"layer_norm", norm_of_rows<true>}, {"rms_norm", norm_of_rows<false>}};
}

}  // namespace tilecheck::ops
